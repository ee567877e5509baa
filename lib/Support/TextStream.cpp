#include "gradfuse/Support/TextStream.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

namespace gradfuse {

TextStream &TextStream::operator<<(std::int64_t number) {
  constexpr std::size_t longest = 20;
  char *digits = roomFor(longest);
  size_ += std::to_chars(digits, digits + longest, number).ptr - digits;
  return *this;
}

bool TextStream::quoteIfPlain(std::string_view text) {
  static constexpr auto isPlain = [] {
    std::array<bool, 256> table{};
    for (unsigned char letter = ' '; letter <= '~'; ++letter)
      table[letter] = letter != '"' && letter != '\\';
    return table;
  }();
  if (!std::all_of(text.begin(), text.end(), [](unsigned char letter) { return isPlain[letter]; }))
    return false;
  char *quoted = roomFor(text.size() + 2);
  quoted[0] = quoted[text.size() + 1] = '"';
  text.copy(quoted + 1, text.size());
  size_ += text.size() + 2;
  return true;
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
