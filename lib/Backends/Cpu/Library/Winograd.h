// 3x3 convolutions by Winograd's F(4x4, 3x3), which Runtime/MODEL_winograd.c computes.
#pragma once

#include "gradfuse/Loops/Library.h"

namespace gradfuse::codegen {

/// Whether the runtime can compute the convolution this way, and that is faster than im2col.
bool suitsWinograd(const loops::Convolution &convolution);

/// Adds the library call, with its operands in the layouts that the runtime needs.
loops::Array convolveByWinograd(loops::Arrays &arrays, const loops::Convolution &convolution);

} // namespace gradfuse::codegen
