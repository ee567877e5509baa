#pragma once

#include "gradfuse/Backends/Source/KernelCode.h"

namespace gradfuse::codegen {

/// Schedules the kernel's jobs, arranges their loops, and prints them.
KernelCode writeKernel(loops::LoweredKernel kernel, MathLibrary library);

} // namespace gradfuse::codegen
