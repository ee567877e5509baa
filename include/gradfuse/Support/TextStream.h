#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace gradfuse {

/// Takes a text piece by piece.
using TextSink = llvm::function_ref<void(std::string_view)>;

/// Gathers small pieces of text into large ones. Unlike with LLVM's streams, the sink may throw.
class TextStream {
public:
  explicit TextStream(TextSink sink) : sink_(sink), buffer_(1 << 10, '\0') {}

  /// Most pieces are short literals, which inlining turns into one store.
  [[gnu::always_inline]] TextStream &operator<<(std::string_view text) {
    std::string::traits_type::copy(roomFor(text.size()), text.data(), text.size());
    size_ += text.size();
    return *this;
  }
  TextStream &operator<<(char letter) {
    *roomFor(1) = letter;
    ++size_;
    return *this;
  }
  TextStream &operator<<(std::int64_t number);
  /// Writes the text in double quotes, unless it holds a quote, a backslash, or a byte that is not
  /// printable ASCII. Returns whether it did.
  bool quoteIfPlain(std::string_view text);

  /// Passes the buffered text to the sink. Nothing else does so at the end of the text.
  void flush();

private:
  char *roomFor(std::size_t bytes) {
    if (bytes > buffer_.size() - size_)
      makeRoom(bytes);
    return &buffer_[size_];
  }
  void makeRoom(std::size_t bytes);

  TextSink sink_;
  std::string buffer_;
  std::size_t size_ = 0;
};

/// All that `write` gives to its sink.
std::string collectText(llvm::function_ref<void(TextSink)> write);

} // namespace gradfuse
