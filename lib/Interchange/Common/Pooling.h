// Pools with a fixed window or a fixed size of the result, and the inverse of a max pool.
#pragma once

#include "Common/Building.h"

namespace gradfuse::importing {

/// These take one to three spatial dims, and the attributes of Sliding::poolAttrs().
Expr maxPool(Expr x, const Attrs &attrs);
Expr averagePool(Expr x, const Attrs &attrs);

/// An average whose sum is divided by `divisor` instead, unless that is zero.
Expr dividedPool(Expr x, const Attrs &attrs, std::int64_t divisor);

/// Reduces the last axes to those sizes with `op`. A size of -1 keeps its axis.
Expr adaptivePool(Op op, Expr x, IntsRef sizes);

/// Where the first maximum of each window is in its channel, for a result of the shape `pooled`.
/// The spatial axes begin at `first`.
Expr adaptiveArgmax(Expr x, std::int64_t first, IntsRef pooled);

/// Puts each value at its position in its channel, among zeros of that shape.
Expr scatterInChannels(std::int64_t spatialRank, Expr values, Expr positions, const Shape &shape,
                       ScatterMode mode);

} // namespace gradfuse::importing
