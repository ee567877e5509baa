#pragma once

#include "Loops/Nest.h"

#include <fmt/core.h>

namespace gradfuse::codegen {

/// Indented lines of C.
class CodeText {
public:
  template <class... Args> void line(fmt::string_view format, const Args &...args) {
    text.append(2 * depth_, ' ');
    text += fmt::vformat(format, fmt::make_format_args(args...));
    text += '\n';
  }
  /// The line ends in a brace.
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

/// Whether the reduction adds to what its target holds, which must then start as neutral.
bool accumulatesInMemory(const Nest &nest, const Write &write);
std::string neutralText(Kernel &kernel, const Job &reduction);

/// Writes the nest's part of the row that the C variable `row` holds. A reduction that the rows
/// share goes to the part of its target that the variable `part` names, of `parts`.
void writeNest(Kernel &kernel, const Nest &nest, std::int64_t parts, CodeText &code);

} // namespace gradfuse::codegen
