// The rows, columns and threads of a single nest.
#pragma once

#include "gradfuse/Loops/Grids.h"

namespace gradfuse::loops {

/// A team of this size leaves each thread few registers, and so takes only nests of few values.
inline constexpr std::int64_t largestTeam = 1024;
inline constexpr std::size_t mostValuesOfLargestTeam = 48;

/// Lists the loops that are no row loops as the inner ones, and says what each reduction totals.
/// It leaves `None` for a reduction that has no total for each row or for each column.
GridNest withColumns(Nest nest, const Grid &grid);

/// A grid for the nest alone. It suits the nest's main reduction, but maybe not its others.
/// `joinsParts` says that the nest adds up the partial totals of an earlier one.
Grid gridOf(const LoweredKernel &kernel, Nest nest, bool joinsParts);

/// Cuts the rows into few parts, since each part has totals of its own for the columns.
void limitParts(Grid &grid);

} // namespace gradfuse::loops
