#pragma once

#include <fmt/core.h>

#include <string>

namespace gradfuse::codegen {

/// Indented lines of C or CUDA.
class CodeText {
public:
  template <class... Args> void line(fmt::string_view format, const Args &...args) {
    text.append(2 * depth_, ' ');
    text += fmt::vformat(format, fmt::make_format_args(args...));
    text += '\n';
  }
  /// Writes a line that ends in an opening brace, and indents the lines up to close().
  template <class... Args> void open(fmt::string_view format, const Args &...args) {
    line(format, args...);
    ++depth_;
  }
  void close() {
    --depth_;
    line("}}");
  }

  std::string text;

private:
  std::size_t depth_ = 1;
};

} // namespace gradfuse::codegen
