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

  TextStream &operator<<(std::string_view text) {
    if (text.size() > buffer_.size() - size_)
      makeRoom(text.size());
    size_ += text.copy(&buffer_[size_], text.size());
    return *this;
  }
  TextStream &operator<<(char letter) { return *this << std::string_view(&letter, 1); }
  TextStream &operator<<(std::int64_t number);

  /// Passes the buffered text to the sink. Nothing else does so at the end of the text.
  void flush();

private:
  void makeRoom(std::size_t bytes);

  TextSink sink_;
  std::string buffer_;
  std::size_t size_ = 0;
};

/// All that `write` gives to its sink.
std::string collectText(llvm::function_ref<void(TextSink)> write);

} // namespace gradfuse
