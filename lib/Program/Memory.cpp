#include "gradfuse/Program/Memory.h"

#include "gradfuse/IR/DeviceShape.h"
#include "gradfuse/Program/BufferMap.h"
#include "gradfuse/Support/Error.h"

#include <llvm/Support/MathExtras.h>

#include <algorithm>

namespace gradfuse {

std::int64_t addBytes(std::int64_t sum, std::int64_t bytes) {
  if (bytes < 0 || llvm::AddOverflow(sum, bytes, sum))
    fail("a count of bytes is out of range; compile the model again");
  return sum;
}

MemoryUse memoryUseOf(llvm::ArrayRef<EntryPoint> entries, std::int64_t scratchBytes) {
  MemoryUse use{.scratch = scratchBytes};
  for (const EntryPoint &entry : entries)
    use.arena = std::max(use.arena, entry.graph.arenaBytes);
  use.total = addBytes(addBytes(0, use.arena), use.scratch);
  const BufferMap buffers(entries);
  for (const TensorEntry *owner : buffers.owners()) {
    const std::int64_t bytes = deviceBytes(owner->type);
    use.total = addBytes(use.total, bytes);
    (owner->role == TensorRole::Weight   ? use.weights
     : owner->role == TensorRole::State  ? use.state
     : owner->role == TensorRole::Input  ? use.inputs
     : owner->role == TensorRole::Output ? use.outputs
                                         : use.constants) += bytes;
  }
  return use;
}

} // namespace gradfuse
