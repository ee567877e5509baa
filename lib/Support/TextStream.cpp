#include "gradfuse/Support/TextStream.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

namespace gradfuse {

TextStream &TextStream::operator<<(std::int64_t number) {
  std::array<char, 20> digits{};
  const char *end = std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr;
  return *this << std::string_view(digits.data(), end - digits.data());
}

void TextStream::flush() { sink_({buffer_.data(), std::exchange(size_, 0)}); }

void TextStream::makeRoom(std::size_t bytes) {
  constexpr std::size_t largestPiece = 1 << 18;
  if (size_ + bytes > largestPiece)
    flush();
  buffer_.resize(std::max(size_ + bytes, std::min(4 * buffer_.size(), largestPiece)));
}

std::string collectText(llvm::function_ref<void(TextSink)> write) {
  std::string text;
  write([&](std::string_view piece) { text += piece; });
  return text;
}

} // namespace gradfuse
