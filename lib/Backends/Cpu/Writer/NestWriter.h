#pragma once

#include "gradfuse/Backends/Source/CodeText.h"
#include "gradfuse/Loops/Loops.h"

namespace gradfuse::codegen {

/// Whether the reduction adds to what its target holds, which must therefore be cleared first.
bool accumulatesInMemory(const loops::Nest &nest, const loops::NestWrite &write);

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
