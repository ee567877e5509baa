#pragma once

#include "gradfuse/Target/Backend.h"

namespace gradfuse::cuda {

/// Writes a gpu kernel graph as CUDA. docs/gpu.md describes the files and their API.
extern const SourceWriter cudaWriter;

} // namespace gradfuse::cuda
