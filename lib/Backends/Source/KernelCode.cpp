#include "gradfuse/Backends/Source/KernelCode.h"

#include "gradfuse/Backends/Source/Formulas.h"

#include <fmt/core.h>

namespace gradfuse::codegen {

std::string declarePointer(const loops::LoweredKernel &kernel, loops::BufferId id,
                           const DeviceFacts &facts, KernelCode &code) {
  const loops::Buffer &buffer = kernel.buffers[id];
  const std::string place = buffer.argument
                                ? fmt::format("arguments[{}]", *buffer.argument)
                                : fmt::format("gf_scratch(context, {})", code.scratchBytes);
  if (!buffer.argument)
    code.scratchBytes += facts.allocationBytes(buffer.bytes());
  return fmt::format("  GF_UNUSED {0} *const {1} = ({0} *){2};\n", storageType(buffer.dtype),
                     pointerName(id), place);
}

} // namespace gradfuse::codegen
