// Protobuf's wire format, on top of protozero.
#pragma once

#include "gradfuse/Support/Error.h"

#include <protozero/exception.hpp>
#include <protozero/types.hpp>
#include <protozero/varint.hpp>

#include <string_view>

namespace gradfuse::importing {

[[noreturn]] inline void refuseDamagedFile() {
  fail("not a whole model: the file is truncated or damaged; download or export it again");
}

/// One field of a message. Reading it as another wire type than it has refuses the file.
class Field {
public:
  /// Takes the first field off `rest`. protozero's reader would cut a length to 32 bits.
  explicit Field(std::string_view &rest) {
    const char *next = rest.data(), *end = next + rest.size();
    const std::uint64_t tag = protozero::decode_varint(&next, end);
    expect(tag >> 3 != 0 && tag <= UINT32_MAX);
    number_ = tag >> 3;
    type_ = static_cast<Wire>(tag & 7);
    if (type_ == Wire::varint) {
      integer_ = static_cast<std::int64_t>(protozero::decode_varint(&next, end));
    } else {
      expect(type_ == Wire::length_delimited || type_ == Wire::fixed32 || type_ == Wire::fixed64);
      const std::uint64_t length = type_ == Wire::length_delimited
                                       ? protozero::decode_varint(&next, end)
                                       : (type_ == Wire::fixed32 ? 4 : 8);
      expect(length <= static_cast<std::uint64_t>(end - next));
      bytes_ = {next, length};
      next += length;
    }
    encoded_ = {rest.data(), next};
    rest = {next, end};
  }

  std::uint32_t number() const { return number_; }
  /// As it stands in the file, tag and all.
  std::string_view encoded() const { return encoded_; }

  std::int64_t integer() const {
    expect(type_ == Wire::varint);
    return integer_;
  }

  /// A string, or a nested message.
  std::string_view bytes() const {
    expect(type_ == Wire::length_delimited);
    return bytes_;
  }

  /// The bytes of one float or double, or of a packed run of them.
  std::string_view fixedWidth(std::size_t width) const {
    expect(type_ != Wire::varint && bytes_.size() % width == 0);
    return bytes_;
  }

  /// One integer, or a packed run of them.
  template <class Visit> void forEachInteger(Visit visit) const {
    if (type_ == Wire::varint)
      return visit(integer_);
    const char *end = bytes().data() + bytes_.size();
    for (const char *next = bytes_.data(); next != end;)
      visit(static_cast<std::int64_t>(protozero::decode_varint(&next, end)));
  }

private:
  using Wire = protozero::pbf_wire_type;

  static void expect(bool holds) {
    if (!holds)
      refuseDamagedFile();
  }

  std::uint32_t number_;
  Wire type_;
  std::int64_t integer_ = 0;
  std::string_view bytes_, encoded_;
};

template <class Visit> void forEachField(std::string_view message, Visit visit) {
  try {
    while (!message.empty())
      visit(Field(message));
  } catch (const protozero::exception &) {
    refuseDamagedFile();
  }
}

/// The last string or message with that number; empty if there is none.
inline std::string_view bytesField(std::string_view message, std::uint32_t number) {
  std::string_view found;
  forEachField(message, [&](const Field &field) {
    if (field.number() == number)
      found = field.bytes();
  });
  return found;
}

/// The last integer with that number; zero if there is none.
inline std::int64_t integerField(std::string_view message, std::uint32_t number) {
  std::int64_t found = 0;
  forEachField(message, [&](const Field &field) {
    if (field.number() == number)
      found = field.integer();
  });
  return found;
}

/// How many nodes, in fields of that number, a graph has. Refuses more than `limit`, before any
/// is decoded.
inline std::size_t countNodes(std::string_view graph, std::uint32_t number, std::int64_t limit) {
  std::int64_t count = 0;
  forEachField(graph, [&](const Field &field) {
    if (field.number() == number && ++count > limit)
      fail("a graph has more than the limit of {} nodes; split the model", limit);
  });
  return count;
}

/// A StringStringEntryProto.
struct Entry {
  explicit Entry(std::string_view message)
      : key(bytesField(message, 1)), value(bytesField(message, 2)) {}
  std::string_view key, value;
};

} // namespace gradfuse::importing
