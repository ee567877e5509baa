#pragma once

#include "gradfuse/Loops/Loops.h"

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

/// Whether the reduction adds to what its target holds, which must therefore be cleared first.
bool accumulatesInMemory(const loops::Nest &nest, const loops::NestWrite &write);
/// The C literal that the reduction's totals start from.
std::string neutralText(const loops::LoweredKernel &kernel, const loops::Job &reduction);

/// Writes the nest's loops for one row, whose number is in the C variable `row`. If rows share a
/// reduction, its target holds `parts` sets of totals, and the C variable `part` says which to use.
void writeNest(const loops::LoweredKernel &kernel, const loops::Nest &nest, std::int64_t parts,
               CodeText &code);

/// How an epilogue's sums are kept: each matrix has a set of totals for every so many of its rows.
struct TileTotals {
  std::int64_t rowsOfMatrix, rowsOfTotal, parts;
};

/// Writes the nest's loops over the gf_tile in the C variable `tile`.
void writeTileNest(const loops::LoweredKernel &kernel, const loops::TileNest &tiled,
                   TileTotals totals, CodeText &code);

} // namespace gradfuse::codegen
