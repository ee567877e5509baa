#pragma once

#include "gradfuse/Target/Backend.h"

namespace gradfuse::codegen {

/// Writes a cpu kernel graph as C. docs/cpu.md describes the files and their API.
extern const SourceWriter cWriter;

} // namespace gradfuse::codegen
