// Puts small independent kernels into one launch. Kernels at the same distance from the end of the
// graph cannot depend on one another, and joining them at each distance makes no cycle.
#include "Cluster/Kernels.h"

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/STLExtras.h>

namespace gradfuse::fusion {
namespace {

constexpr std::size_t maxParallelParts = 8;

/// A kernel whose launch takes longer than its work leaves most of the device idle. A part of an
/// earlier parallel kernel is taken on trust.
bool canShareLaunch(const Kernels &kernels, KernelId id) {
  const Kernel &kernel = kernels.all[id];
  const auto multiplies = [&](StepId step) { return kernels.graph.steps[step].is(Walk::Product); };
  const bool wasParallel =
      kernels.graph.steps[kernel.steps.front()].source->attrs.has(attr::parallelParts);
  const bool isSmall = kernels.secondsOf(id) <= 2 * kernels.policy.facts.launchSeconds;
  return !kernels.isLibraryCall(id) && !kernel.nest.stitched && !kernel.nest.refusal &&
         (isSmall || wasParallel) && llvm::none_of(kernel.steps, multiplies) &&
         !atomicSumOf(kernels, id);
}

/// A launch that is being filled.
class SharedLaunch {
public:
  /// False if the kernel does not fit, or if one part would overwrite what another uses.
  bool add(Kernels &kernels, KernelId id) {
    const Steps &steps = kernels.all[id].steps;
    llvm::SmallVector<TensorId, 8> used;
    llvm::SmallVector<TensorId, 4> written;
    for (const TensorId input : kernels.inputsOf(steps))
      used.push_back(kernels.graph.tensors[input].buffer);
    for (const StepId step : steps)
      if (kernels.graph.steps[step].is(Walk::Store))
        written.push_back(kernels.graph.tensors[kernels.graph.steps[step].result].buffer);

    weight_ += kernels.all[id].weight;
    if (leader_ == none)
      leader_ = id;
    else if (weight_ > maxKernelOps ||
             kernels.all[leader_].companions.size() + 1 == maxParallelParts ||
             llvm::any_of(used, [&](TensorId buffer) { return written_.contains(buffer); }) ||
             llvm::any_of(written, [&](TensorId buffer) { return used_.contains(buffer); }))
      return false;
    else
      kernels.all[leader_].companions.push_back(id);
    kernels.all[id].launch = leader_;
    used_.insert(used.begin(), used.end());
    written_.insert(written.begin(), written.end());
    return true;
  }

private:
  KernelId leader_ = none;
  int weight_ = 0;
  llvm::DenseSet<TensorId> used_, written_;
};

/// Such a kernel reads nothing but trained weights, and so waits for no other.
bool transposesWeights(const Graph &source, const Kernels &kernels, StepsRef steps) {
  const auto isTrained = [&](TensorId id) {
    const ValueId value = kernels.graph.tensors[id].source;
    const Parameter *parameter = value ? source.parameterOf(value) : nullptr;
    return parameter != nullptr && parameter->role == Role::Weight && parameter->trainable;
  };
  const auto overwrites = [&](StepId step) { return kernels.graph.steps[step].is(Walk::Store); };
  const auto transposes = [&](StepId step) {
    const Primitive *primitive = kernels.graph.steps[step].primitive;
    return primitive != nullptr && primitive->is(Op::Transpose);
  };
  return llvm::any_of(steps, transposes) && llvm::none_of(steps, overwrites) &&
         llvm::all_of(kernels.inputsOf(steps), isTrained);
}

} // namespace

void transposeWeightsTogether(const Graph &source, Kernels &kernels) {
  llvm::DenseMap<std::uint32_t, SharedLaunch> launches;
  for (KernelId id = 0; id < kernels.all.size(); ++id) {
    const Kernel &kernel = kernels.all[id];
    if (kernel.launch != id || !kernel.companions.empty() ||
        !transposesWeights(source, kernels, kernel.steps) || !canShareLaunch(kernels, id))
      continue;
    SharedLaunch &launch = launches[kernels.spanOf(kernel)];
    while (!launch.add(kernels, id))
      launch = SharedLaunch();
  }
}

void fuseInParallel(Kernels &kernels) {
  const Kernels::Successors successors = kernels.successors();
  const std::vector<KernelId> order = kernels.order(successors);
  std::vector<std::uint32_t> distance(kernels.all.size());
  for (const KernelId id : llvm::reverse(order))
    for (const KernelId next : successors[id])
      distance[id] = std::max(distance[id], distance[next] + 1);

  // Kernels on the two sides of a collective stay apart, or the later would hold it up.
  std::vector<std::uint32_t> collectivesBefore;
  std::uint32_t collectives = 0;
  for (const Step &step : kernels.graph.steps) {
    collectivesBefore.push_back(collectives);
    collectives += isCollective(step.source->op) ? 1 : 0;
  }

  llvm::DenseMap<std::tuple<std::uint32_t, std::uint32_t, std::uint32_t>, SharedLaunch> launches;
  for (const KernelId id : order) {
    if (!canShareLaunch(kernels, id))
      continue;
    SharedLaunch &launch =
        launches[{kernels.spanOf(kernels.all[id]), collectivesBefore[kernels.all[id].steps.back()],
                  distance[id]}];
    if (!launch.add(kernels, id)) {
      launch = SharedLaunch();
      launch.add(kernels, id);
    }
  }
}

} // namespace gradfuse::fusion
