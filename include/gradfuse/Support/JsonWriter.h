#pragma once

#include "gradfuse/Support/Json.h"
#include "gradfuse/Support/TextStream.h"

namespace gradfuse {

/// Writes JSON as it goes, for documents that are too large to build first. For people and for
/// `diff`, the outer two levels take a line an entry.
///
///   JsonWriter json(sink);
///   json.object([&] { json.key("shape").list(shape); });
class JsonWriter {
public:
  using Entries = llvm::function_ref<void()>;

  explicit JsonWriter(TextSink sink) : out_(sink) {}

  /// The outermost one ends the document.
  void object(Entries entries) { enclose('{', entries, '}'); }
  void array(Entries entries) { enclose('[', entries, ']'); }
  /// The next value belongs to it.
  JsonWriter &key(std::string_view name);

  /// Bytes that are not UTF-8 become U+FFFD.
  void value(std::string_view text);
  void value(std::int64_t number);
  void boolean(bool truth);
  void document(const Json &json);

  template <class Range> void list(const Range &values) {
    arrayOf(values, [&](const auto &each) { value(each); });
  }
  template <class Range, class Write> void arrayOf(const Range &items, Write write) {
    array([&] {
      for (const auto &item : items)
        write(item);
    });
  }

private:
  static constexpr int levelsWithLines = 2;

  void beginEntry();
  void newLine(int depth);
  void enclose(char open, Entries entries, char close);

  TextStream out_;
  int depth_ = 0;
  bool hasEntry_ = false, afterKey_ = false;
};

} // namespace gradfuse
