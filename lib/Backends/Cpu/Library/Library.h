// Chooses how the CPU computes each product and convolution.
#pragma once

#include "gradfuse/IR/TargetKind.h"
#include "gradfuse/Loops/Library.h"

namespace gradfuse::codegen {

/// Both libraries take floats of 32 and 16 bits. Other dtypes are computed by loops.
const loops::Library &loweringFor(MathLibrary library);

} // namespace gradfuse::codegen
