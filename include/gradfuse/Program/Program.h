// A compiled model: what an output folder holds, in the form that back ends and engines use.
//
//   launch   one run of a kernel on named tensors
//   body     the graph of primitives that a fused kernel computes; equal kernels share one
//   temp     a tensor that lies in the arena, where other temps reuse its bytes
//   entry    one way to call the program: a list of launches, for one set of shapes
#pragma once

#include "gradfuse/Program/KernelGraph.h"
#include "gradfuse/Tensor/Safetensors.h"

namespace gradfuse {

/// When a temp's buffer is in use, be it through the temp itself, a view or a ref pair.
struct TempLifetime {
  /// A position in KernelGraph::tensors.
  std::size_t tensor = 0;
  /// Positions in launchesInOrder(), both included. The buffer of a graph output lives on past the
  /// last launch, so its `last` is the number of launches.
  std::int64_t first = 0, last = 0;
};

/// The lifetime of each temp that has a buffer of its own and is used, in the order of the tensors.
std::vector<TempLifetime> tempLifetimes(const KernelGraph &graph);

/// Every launch in execution order. An If or While comes before the launches of its blocks.
std::vector<const KernelEntry *> launchesInOrder(const KernelGraph &graph);

struct EntryPoint {
  KernelGraph graph;
  std::vector<TempLifetime> lifetimes;
  EntryLabel label{};
};

/// Whether the graph has an AllReduce. Only then does a Broadcast involve other ranks.
bool isDataParallel(const KernelGraph &graph);

/// The ref pairs, less those of the Broadcast that only starts a run.
std::vector<RefPair> writesOfEachStep(const KernelGraph &graph);

/// Whether a step overwrites no weight and gives no gradient.
bool onlyEvaluates(const KernelGraph &graph);

/// Refuses a later entry with an input, weight, state or output that the first lacks, or holds in
/// another form. Only the shapes of inputs and outputs may differ.
void requireSharedInterface(const EntryPoint &first, const EntryPoint &later);

struct Program {
  /// The entries share the bodies and the arena, and by their names all other tensors but temps.
  std::vector<EntryPoint> entries;
  /// Each distinct Fused operation, under the path that KernelEntry::bodyFile gives.
  std::map<std::string, Operation> bodies;
  /// The constants and the defaults of inputs, except those that have a TensorEntry::fill.
  LiteralMap constants;

  /// The graph of the first entry, which is the top level of kernel_graph.json.
  const KernelGraph &graph() const { return entries.front().graph; }
  /// What the launch computes: its fused body, or its op and attributes.
  Operation operationOf(const KernelEntry &kernel) const;
};

} // namespace gradfuse
