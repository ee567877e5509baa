#include "Onnx/Message.h"

#include <protozero/buffer_string.hpp>
#include <protozero/varint.hpp>

#include <algorithm>

namespace gradfuse::onnx {

/// In blocks, since an optimizer's state is a splat of many millions.
static void emitCopies(std::string_view element, std::int64_t count,
                       llvm::function_ref<void(std::string_view)> write) {
  constexpr std::int64_t perBlock = 4096;
  std::string block;
  for (std::int64_t copy = 0; copy < std::min(count, perBlock); ++copy)
    block += element;
  for (; count > 0; count -= perBlock)
    write(std::string_view(block).substr(0, count * element.size()));
}

Message &Message::integer(std::uint32_t field, std::int64_t value) {
  appendVarint(field << 3);
  appendVarint(value);
  return *this;
}

Message &Message::text(std::uint32_t field, std::string_view content) {
  startField(field, content.size());
  return append(content);
}

Message &Message::message(std::uint32_t field, const Message &nested) {
  startField(field, nested.size());
  return append(nested);
}

Message &Message::append(const Message &fields) {
  for (const Run &run : fields.runs_) {
    append(run.bytes);
    if (run.elements)
      append(*run.elements);
  }
  return *this;
}

Message &Message::append(std::string_view encoded) {
  if (runs_.empty() || runs_.back().elements)
    runs_.emplace_back();
  runs_.back().bytes += encoded;
  size_ += encoded.size();
  return *this;
}

Message &Message::append(const Literal &elements) {
  append(std::string_view());
  runs_.back().elements = elements;
  size_ += elements.type().elements() * byteWidth(elements.type().dtype);
  return *this;
}

void Message::emit(llvm::function_ref<void(std::string_view)> write) const {
  for (const Run &run : runs_) {
    write(run.bytes);
    if (!run.elements)
      continue;
    if (run.elements->isSplat())
      emitCopies(run.elements->bytes().view(), run.elements->type().elements(), write);
    else
      write(run.elements->bytes().view());
  }
}

void Message::appendVarint(std::uint64_t value) {
  std::string bytes;
  protozero::add_varint_to_buffer(&bytes, value);
  append(bytes);
}

void Message::startField(std::uint32_t field, std::size_t length) {
  constexpr std::uint32_t lengthDelimited = 2;
  appendVarint(field << 3 | lengthDelimited);
  appendVarint(length);
}

std::string Message::encoded() const {
  std::string bytes;
  emit([&](std::string_view piece) { bytes += piece; });
  return bytes;
}

} // namespace gradfuse::onnx
