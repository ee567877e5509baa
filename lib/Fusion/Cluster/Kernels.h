// A division of the steps into launches, and the phases that make it.
#pragma once

#include "Cost/LoopNest.h"

#include <llvm/ADT/DenseMap.h>

namespace gradfuse::fusion {

using KernelId = std::uint32_t;

inline constexpr Refusal tooLarge{Refusal::Kind::Size, "the kernel would have too many ops"};

struct Kernel {
  /// One library call, or primitives and at most one product. Empty once it has merged into another
  /// kernel.
  Steps steps{};
  LoopNest nest{};
  int weight = 0;
  /// With parallel fusion: the independent kernels that run in its launch too.
  llvm::SmallVector<KernelId, 0> companions{};
  /// The kernel whose launch it runs in: its own, unless it is a companion.
  KernelId launch = none;
  /// A product's result that the kernel must store, because it passes over that twice.
  TensorId kept = none;
};

/// A step may be computed in several kernels. Its home is the one that stores its result.
class Kernels {
public:
  /// `spans` has the span of each source node.
  Kernels(const StepGraph &stepGraph, const Policy &fusionPolicy,
          const NodeTable<std::uint32_t> &spans)
      : graph(stepGraph), policy(fusionPolicy), home(stepGraph.steps.size(), none), spans_(spans),
        analysis_(stepGraph, fusionPolicy.facts, &fusionPolicy.rules),
        visitedIn_(stepGraph.tensors.size()) {}

  void add(Steps steps, LoopNest nest);
  bool isLibraryCall(KernelId id) const {
    return all[id].steps.size() == 1 && !graph.steps[all[id].steps.front()].primitive;
  }
  /// The kernel that stores the tensor; none for a parameter or a constant.
  KernelId homeOf(TensorId tensor) const;
  std::uint32_t spanOf(StepId step) const { return spans_[graph.steps[step].source->id]; }
  std::uint32_t spanOf(const Kernel &kernel) const { return spanOf(kernel.steps.front()); }
  int weightOf(StepsRef steps) const;
  /// The steps' loop nest, unless it is too large or the policy forbids it.
  LoopNest analyze(StepsRef steps, IsStored isStored);
  /// analyze() for the phases in which each step is in one kernel only. A result is then stored if
  /// a step outside reads it.
  LoopNest analyzeAlone(StepsRef steps);
  double secondsOf(KernelId id) const { return all[id].nest.seconds(policy.facts); }

  /// The tensors that the steps take from memory, each once, in the order of their first use.
  llvm::SmallVector<TensorId, 8> inputsOf(StepsRef steps) const;
  bool computes(StepsRef steps, TensorId tensor) const;
  /// For each launch, those that must wait for it.
  using Successors = std::vector<llvm::SmallVector<KernelId, 2>>;
  Successors successors() const;
  /// The launches in a topological order, span by span, and otherwise near that of the source.
  std::vector<KernelId> order(const Successors &next) const;
  std::vector<KernelId> order() const { return order(successors()); }

  const StepGraph &graph;
  const Policy &policy;
  StableVector<Kernel> all;
  std::vector<KernelId> home;

private:
  const NodeTable<std::uint32_t> &spans_;
  NestAnalysis analysis_;
  /// For each tensor, the last call of inputsOf() that met it.
  mutable std::vector<std::uint64_t> visitedIn_;
  mutable std::uint64_t visit_ = 0;
};

Steps unionOf(StepsRef a, StepsRef b);

/// Makes a kernel for each source node, or for each of its primitives if one kernel would not do.
void seed(Kernels &kernels);

/// Why a tensor goes through memory on its way to a reader.
using Refusals = llvm::DenseMap<std::pair<TensorId, StepId>, Refusal>;

/// Merges neighbours while the cost model gains. If the policy asks to explain, returns why each
/// edge between primitives is left.
Refusals cluster(Kernels &kernels);

/// Computes cheap values again in the kernels that read them, where that moves fewer bytes.
void recompute(Kernels &kernels);

/// Moves cheap steps before a product, and the kernel after it, into one kernel with it.
void joinProducts(Kernels &kernels);

/// Whether the op costs about as much as a load: no transcendental function, and no strided walk.
bool isCheap(Op op);

/// Puts small independent kernels into one launch.
void fuseInParallel(Kernels &kernels);

/// Joins the small kernels that transpose trained weights, which fuseInParallel() leaves alone as
/// each belongs to another layer. Their results come earlier, but the backward pass mostly keeps
/// those anyway. Mere casts stay apart, so that a memory budget can repeat each on its own.
void transposeWeightsTogether(const Graph &source, Kernels &kernels);

/// The sum of the kernel that should accumulate atomically, if there is one.
std::optional<StepId> atomicSumOf(const Kernels &kernels, KernelId id);

/// A line for each value that passes through memory, and each source node that reads it.
std::vector<std::string> explainUnfused(const Graph &source, const Kernels &kernels,
                                        const Refusals &refusals);

/// The source graph with a Fused node for each launch that is not better left to the library.
Graph outline(const Graph &source, const Kernels &kernels);

} // namespace gradfuse::fusion
