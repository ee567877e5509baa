#pragma once

#include "gradfuse/Loops/LoweredKernel.h"

#include <string>

namespace gradfuse::codegen {

struct KernelCode {
  /// The statements of a C function whose parameters are `context` and `arguments`.
  std::string body;
  /// The memory that the function needs for buffers that are not arguments.
  std::int64_t scratchBytes = 0;
  /// The arithmetic of its products and convolutions or, if it has none, that of its loops.
  double flops = 0;
};

/// Schedules the kernel's jobs, arranges their loops, and prints them.
KernelCode writeKernel(loops::LoweredKernel kernel);

} // namespace gradfuse::codegen
