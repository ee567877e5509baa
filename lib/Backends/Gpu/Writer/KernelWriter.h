#pragma once

#include "gradfuse/Backends/Source/KernelCode.h"

namespace gradfuse::cuda {

/// Prints a CUDA kernel for each launch of the lowered kernel, and the function that launches them.
codegen::KernelCode writeKernel(loops::LoweredKernel kernel);

} // namespace gradfuse::cuda
