#include "Placement.h"

#include "gradfuse/IR/DeviceShape.h"
#include "gradfuse/Plan/Plan.h"
#include "gradfuse/Program/Aliases.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/STLExtras.h>

namespace gradfuse {
namespace {

/// Where a temp lies in one of the blocks that the arena is planned for.
struct Slot {
  std::size_t block = 0;
  std::int64_t offset = 0;
};

std::int64_t roomFor(const TensorEntry &tensor, const DeviceFacts &facts) {
  return facts.allocationBytes(deviceBytes(tensor.type));
}

/// Adds a block for each bucket, without its time yet. Returns the slots of the buckets' tensors.
llvm::DenseMap<std::size_t, Slot> addBuckets(const KernelGraph &graph, const DeviceFacts &facts,
                                             std::vector<Lifetime> &blocks) {
  llvm::DenseMap<std::size_t, Slot> slots;
  if (!isDataParallel(graph))
    return slots;
  const Aliases aliases(graph);
  for (const KernelEntry &kernel : graph.kernels) {
    if (kernel.op != Op::AllReduce)
      continue;
    Lifetime &block = blocks.emplace_back(Lifetime{0, INT64_MAX, 0});
    for (const std::string &name : kernel.outputs) {
      const std::size_t owner = aliases.ownerOf(aliases.positionOf(name));
      slots[owner] = {blocks.size() - 1, block.bytes};
      block.bytes += roomFor(graph.tensors[owner], facts);
    }
  }
  return slots;
}

} // namespace

std::int64_t placeTemps(EntryPoint &entry, const DeviceFacts &facts) {
  std::vector<Lifetime> blocks;
  blocks.reserve(entry.lifetimes.size());
  const llvm::DenseMap<std::size_t, Slot> inBuckets = addBuckets(entry.graph, facts, blocks);
  std::vector<Slot> slots;
  slots.reserve(entry.lifetimes.size());
  for (const auto &[tensor, first, last] : entry.lifetimes) {
    const auto found = inBuckets.find(tensor);
    if (found == inBuckets.end()) {
      slots.push_back({blocks.size()});
      blocks.push_back({roomFor(entry.graph.tensors[tensor], facts), first, last});
    } else {
      Lifetime &block = blocks[slots.emplace_back(found->second).block];
      block = {block.bytes, std::min(block.first, first), std::max(block.last, last)};
    }
  }
  const ArenaPlan plan = planArena(blocks);
  for (const auto [lifetime, slot] : llvm::zip(entry.lifetimes, slots))
    entry.graph.tensors[lifetime.tensor].offset = plan.offsets[slot.block] + slot.offset;
  entry.graph.arenaBytes = plan.bytes;
  return plan.peakLiveBytes;
}

} // namespace gradfuse
