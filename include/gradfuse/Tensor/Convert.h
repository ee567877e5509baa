// Conversions of host tensors. The element mapping of every format is here and nowhere else.
#pragma once

#include "gradfuse/Tensor/Tensor.h"

namespace gradfuse {

/// Padding is dropped on the way in and zero on the way out. Returns `tensor` itself if it has
/// that layout already.
Tensor convertLayout(const Tensor &tensor, const Layout &layout);

/// Converts each element of the buffer, as Cast does. Returns `tensor` itself if it has that type.
Tensor convertDType(const Tensor &tensor, DType dtype);

} // namespace gradfuse
