// The plan stage: an execution order, and one arena for all temps.
#pragma once

#include "gradfuse/IR/Graph.h"
#include "gradfuse/Target/DeviceFacts.h"

namespace gradfuse {

/// Gives the backward pass its own copy of the kernels that dequantize a weight. Otherwise the
/// floats of all such weights would wait in the arena together.
///
/// Requires: no later pass merges equal nodes. Preserves: results, bit for bit. Cost: two sweeps.
void dequantizeAgain(Graph &graph);

/// Puts the nodes in execution order, chosen to keep few bytes live.
///
/// Afterwards the graph can run in place: each in-place write is in Graph::aliases, and every
/// reader of an old value comes before the write. Where no order allows that, the reader gets a
/// TensorMove copy.
void schedule(Graph &graph, const DeviceFacts &facts);

/// An execution order, with the bytes of temps along it.
struct MemoryTrace {
  struct Moment {
    NodeId node;
    /// What is live just before the node runs, and what the node adds to that.
    std::int64_t liveBytes, allocatedBytes;
  };
  std::vector<Moment> moments;
  std::int64_t peakBytes = 0;
};

/// The order that schedule() would choose, without the copies that it may add and without what
/// regions need. The search ends at an order whose peak is at most `enoughBytes`.
MemoryTrace traceMemory(const Graph &graph, const DeviceFacts &facts, std::int64_t enoughBytes = 0);

/// Whether the node is a kernel launch, and not a constant or a view.
bool isLaunch(const Node &node);

/// A buffer that is in use from step `first` to step `last`, both included.
struct Lifetime {
  std::int64_t bytes = 0;
  std::int64_t first = 0, last = 0;
};

struct ArenaPlan {
  std::vector<std::int64_t> offsets;
  std::int64_t bytes = 0;
  std::int64_t peakLiveBytes = 0;
};

/// Buffers that are in use at the same step never overlap. Offsets are sums of sizes, so they have
/// the alignment that all sizes share.
ArenaPlan planArena(llvm::ArrayRef<Lifetime> buffers);

} // namespace gradfuse
