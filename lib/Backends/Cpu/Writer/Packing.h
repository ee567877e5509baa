#pragma once

#include "gradfuse/Backends/Source/KernelCode.h"
#include "gradfuse/Loops/Loops.h"

namespace gradfuse::codegen {

/// Fills in the `packed` fields of `code`, if a packed copy of the product's b would pay.
/// `prologue` computes b, if anything does, and `prologueText` is its C.
void offerToPackOnce(const loops::LoweredKernel &kernel, const loops::ProductCall &product,
                     const std::optional<loops::TileNest> &prologue, std::string_view prologueText,
                     KernelCode &code);

} // namespace gradfuse::codegen
