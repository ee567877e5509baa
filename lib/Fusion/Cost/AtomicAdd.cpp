// A sum with few results keeps few cores busy. Adding atomically lets all cores share it, for the
// price of a launch that zeroes the result first. The back end's rule comes on top of the costs.
#include "Cluster/Kernels.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::fusion {

std::optional<StepId> atomicSumOf(const Kernels &kernels, KernelId id) {
  const Kernel &kernel = kernels.all[id];
  const StepGraph &graph = kernels.graph;
  const auto reduces = [&](StepId step) { return graph.steps[step].is(Walk::Reduce); };
  if (!kernels.policy.atomicAdd || kernel.nest.refusal ||
      llvm::count_if(kernel.steps, reduces) != 1)
    return std::nullopt;
  const StepId step = *llvm::find_if(kernel.steps, reduces);
  const Primitive &sum = *graph.steps[step].primitive;
  const auto isInside = [&](StepId reader) { return llvm::is_contained(kernel.steps, reader); };
  if (!sum.is(Op::ReduceSum) ||
      !kernels.policy.rules.addsAtomically(*sum.operandTypes[0], sum.node->attrs.get(attr::axes)) ||
      llvm::any_of(graph.tensors[graph.steps[step].result].readers, isInside))
    return std::nullopt;

  const DeviceFacts &facts = kernels.policy.facts;
  const double shared = static_cast<double>(kernel.nest.bytes) / facts.bytesPerSecond;
  const double alone = shared / occupancyOf(sum.resultMap, facts);
  return alone > shared + facts.launchSeconds ? std::optional(step) : std::nullopt;
}

} // namespace gradfuse::fusion
