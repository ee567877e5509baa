#pragma once

#include "gradfuse/Program/Program.h"

namespace gradfuse {

/// The bytes that a run holds from its first step to its last, with the padding of each layout.
struct MemoryUse {
  std::int64_t arena = 0, weights = 0, state = 0, inputs = 0, outputs = 0, constants = 0;
  /// What generated code needs besides its tensors.
  std::int64_t scratch = 0;
  std::int64_t total = 0;
};

MemoryUse memoryUseOf(llvm::ArrayRef<EntryPoint> entries, std::int64_t scratchBytes);

/// Refuses a sum that is out of range. The counts may come from files, so they may be anything.
std::int64_t addBytes(std::int64_t sum, std::int64_t bytes);

} // namespace gradfuse
