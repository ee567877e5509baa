#pragma once

#include "gradfuse/IR/Literal.h"

#include <llvm/ADT/STLFunctionalExtras.h>

#include <vector>

namespace gradfuse::onnx {

/// A protobuf message on its way to a file. It refers to the data of tensors and does not copy it,
/// which protozero's writer would.
class Message {
public:
  Message &integer(std::uint32_t field, std::int64_t value);
  Message &text(std::uint32_t field, std::string_view content);
  Message &message(std::uint32_t field, const Message &nested);
  /// Bytes that are already in the wire format.
  Message &append(std::string_view encoded);
  /// The fields of another message.
  Message &append(const Message &fields);
  /// Every element, without a tag.
  Message &append(const Literal &elements);

  std::size_t size() const { return size_; }
  /// Hands out the bytes piece by piece.
  void emit(llvm::function_ref<void(std::string_view)> write) const;
  /// Those bytes in one piece, with a copy of each tensor.
  std::string encoded() const;

private:
  /// Some bytes, and perhaps a tensor's after them.
  struct Run {
    std::string bytes;
    std::optional<Literal> elements;
  };

  void appendVarint(std::uint64_t value);
  void startField(std::uint32_t field, std::size_t length);

  std::vector<Run> runs_;
  std::size_t size_ = 0;
};

} // namespace gradfuse::onnx
