#pragma once

#include "gradfuse/Loops/LoweredKernel.h"

#include <string>

namespace gradfuse::codegen {

/// The C statement for a job that is a library call. Runtime/MODEL_internal.h declares what it
/// uses.
std::string callStatement(const loops::LoweredKernel &kernel, const loops::Job &job);

} // namespace gradfuse::codegen
