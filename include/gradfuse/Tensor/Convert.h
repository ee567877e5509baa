// Conversions of host tensors. The element mapping of every format is here and nowhere else.
#pragma once

#include "gradfuse/Tensor/Tensor.h"

namespace gradfuse {

/// Padding is dropped on the way in and zero on the way out. Returns `tensor` itself if it has
/// that layout already.
Tensor convertLayout(const Tensor &tensor, const Layout &layout);

/// The same layout and device shape with the blocked axes rounded up, so that padding counts as
/// elements. Padding that extends no logical axis stays padding: that between the groups of a
/// filter or the gates of an LSTM, and that of an axis which only extension added.
Type paddedType(const Type &type);

/// A grouped FracZ or depthwise C1HWNCoC0 filter as the device multiplies by it: a FracZ filter
/// over the same buffer with a group for each tile, in which the padding counts as weights.
Type tiledFilterType(const Type &type);

/// Converts each element of the buffer, as Cast does. Returns `tensor` itself if it has that type.
Tensor convertDType(const Tensor &tensor, DType dtype);

} // namespace gradfuse
