// Chooses how the CPU computes each product and convolution.
#pragma once

#include "gradfuse/Loops/Library.h"

namespace gradfuse::codegen {

/// The routines of the C runtime. They take float32, so 16-bit operands are cast first, and other
/// dtypes are computed by loops.
extern const loops::Library builtinLibrary;

} // namespace gradfuse::codegen
