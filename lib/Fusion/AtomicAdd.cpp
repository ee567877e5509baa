// A sum with few results keeps few cores busy. Adding atomically lets all cores share it, for the
// price of a launch that zeroes the result first. AKG's conditions come on top of the cost model.
#include "Kernels.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::fusion {
namespace {

bool akgAddsAtomically(const Primitive &sum, TargetKind target) {
  const Type &operand = *sum.operandTypes[0];
  const Ints &axes = sum.node->attrs.get(attr::axes);
  if (target == TargetKind::Gpu)
    return isFloat(operand.dtype) &&
           (axes.back() != operand.rank() - 1 || sum.extent / sum.type->elements() >= 1024);
  return operand.dtype == DType::Float32 &&
         elementCount(IntsRef(operand.shape).take_front(axes.front())) < 32;
}

} // namespace

std::optional<StepId> atomicSumOf(const Kernels &kernels, KernelId id) {
  const Kernel &kernel = kernels.all[id];
  const StepGraph &graph = kernels.graph;
  const auto reduces = [&](StepId step) { return graph.steps[step].is(Walk::Reduce); };
  if (!kernels.policy.atomicAdd || llvm::count_if(kernel.steps, reduces) != 1)
    return std::nullopt;
  const StepId step = *llvm::find_if(kernel.steps, reduces);
  const Primitive &sum = *graph.steps[step].primitive;
  const auto isInside = [&](StepId reader) { return llvm::is_contained(kernel.steps, reader); };
  if (!sum.is(Op::ReduceSum) || !akgAddsAtomically(sum, kernels.policy.kind) ||
      llvm::any_of(graph.tensors[graph.steps[step].result].readers, isInside))
    return std::nullopt;

  const DeviceFacts &target = kernels.policy.target;
  const double shared = static_cast<double>(kernel.nest.bytes) / target.bytesPerSecond;
  const double alone = shared / occupancyOf(sum.resultMap, target);
  return alone > shared + target.launchSeconds ? std::optional(step) : std::nullopt;
}

} // namespace gradfuse::fusion
