// Convolutions in one to three dims, and the patches that they slide over. A bias may be null.
#pragma once

#include "Common/Building.h"
#include "Common/Sliding.h"

namespace gradfuse::importing {

Expr convolution(Expr x, Expr filter, Expr bias, const Sliding &sliding, std::int64_t groups);

/// `extra` lengthens each axis of the result.
Expr transposedConvolution(Expr x, Expr filter, Expr bias, Sliding sliding, std::int64_t groups,
                           IntsRef extra);

/// Gives [batch, channels, kernel height, kernel width, rows, columns].
Expr patchesOf(Expr image, const Sliding &sliding);

/// Adds each of the columns [batch, channels * taps, positions] to its place in an image.
Expr sumOfPatches(Expr columns, IntsRef image, const Sliding &sliding);

} // namespace gradfuse::importing
