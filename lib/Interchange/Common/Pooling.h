// Pools whose windows follow from the size of the result, and the inverse of a max pool.
#pragma once

#include "Common/Building.h"

namespace gradfuse::importing {

/// Reduces the last axes to those sizes with `op`. A size of -1 keeps its axis.
Expr adaptivePool(Op op, Expr x, IntsRef sizes);

/// Where the first maximum of each window is in its channel, for a result of the shape `pooled`.
/// The spatial axes begin at `first`.
Expr adaptiveArgmax(Expr x, std::int64_t first, IntsRef pooled);

/// Puts each value at its position in its channel, among zeros of that shape.
Expr scatterInChannels(std::int64_t spatialRank, Expr values, Expr positions, const Shape &shape,
                       ScatterMode mode);

} // namespace gradfuse::importing
