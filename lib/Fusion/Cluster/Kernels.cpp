#include "Cluster/Kernels.h"

#include "gradfuse/Support/Error.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <queue>

namespace gradfuse::fusion {

Steps unionOf(StepsRef a, StepsRef b) {
  Steps both;
  both.reserve(a.size() + b.size());
  std::set_union(a.begin(), a.end(), b.begin(), b.end(), std::back_inserter(both));
  return both;
}

void Kernels::add(Steps steps, LoopNest nest) {
  const auto id = static_cast<KernelId>(all.size());
  for (const StepId step : steps)
    home[step] = id;
  const int weight = weightOf(steps);
  all.append(Kernel{std::move(steps), std::move(nest), weight, {}, id});
}

KernelId Kernels::homeOf(TensorId tensor) const {
  const StepId producer = graph.tensors[tensor].producer;
  return producer == none ? none : home[producer];
}

int Kernels::weightOf(StepsRef steps) const {
  int weight = 0;
  for (const StepId step : steps)
    weight += graph.steps[step].weight;
  return weight;
}

LoopNest Kernels::analyze(StepsRef steps, IsStored isStored) {
  if (steps.size() > 1 && weightOf(steps) > maxKernelOps)
    return {tooLarge};
  LoopNest nest = analysis_.analyze(steps, isStored);
  if (!nest.refusal && nest.stitched && !policy.stitch)
    nest.refusal = Refusal::flag("stitching is off");
  if (!nest.refusal && nest.objection)
    nest.refusal = Refusal::pattern(nest.objection.reason);
  return nest;
}

LoopNest Kernels::analyzeAlone(StepsRef steps) {
  return analyze(steps, [&](TensorId tensor, std::size_t readsInside) {
    return graph.tensors[tensor].escapes || graph.tensors[tensor].readers.size() > readsInside;
  });
}

bool Kernels::computes(StepsRef steps, TensorId tensor) const {
  return std::binary_search(steps.begin(), steps.end(), graph.tensors[tensor].producer);
}

llvm::SmallVector<TensorId, 8> Kernels::inputsOf(StepsRef steps) const {
  llvm::SmallVector<TensorId, 8> inputs;
  ++visit_;
  for (const StepId id : steps) {
    const Step &step = graph.steps[id];
    for (const Read &read : step.reads)
      if (std::exchange(visitedIn_[read.tensor], visit_) != visit_ &&
          !graph.tensors[read.tensor].isInline)
        inputs.push_back(read.tensor);
    if (step.result != none)
      visitedIn_[step.result] = visit_;
  }
  return inputs;
}

Kernels::Successors Kernels::successors() const {
  Successors successors(all.size());
  const auto link = [&](KernelId first, KernelId second) {
    if (first != none && first != second)
      successors[all[first].launch].push_back(all[second].launch);
  };
  for (KernelId id = 0; id < all.size(); ++id)
    for (const TensorId input : inputsOf(all[id].steps)) {
      link(homeOf(input), id);
      const StepId overwriter = graph.tensors[input].overwriter;
      if (overwriter == none)
        continue;
      const auto readsFirst = [&](StepId step) {
        return llvm::is_contained(graph.steps[step].before, overwriter);
      };
      if (llvm::any_of(all[id].steps, readsFirst))
        link(id, home[overwriter]);
    }
  return successors;
}

std::vector<KernelId> Kernels::order(const Successors &next) const {
  std::vector<std::uint32_t> waiting(all.size());
  for (const auto &kernels : next)
    for (const KernelId id : kernels)
      ++waiting[id];

  using Entry = std::pair<std::uint32_t, KernelId>;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> ready;
  std::size_t launches = 0;
  for (KernelId id = 0; id < all.size(); ++id) {
    if (all[id].steps.empty() || all[id].launch != id)
      continue;
    ++launches;
    if (waiting[id] == 0)
      ready.emplace(spanOf(all[id]), id);
  }
  std::vector<KernelId> order;
  while (!ready.empty()) {
    order.push_back(ready.top().second);
    ready.pop();
    for (const KernelId id : next[order.back()])
      if (--waiting[id] == 0)
        ready.emplace(spanOf(all[id]), id);
  }
  ensure(order.size() == launches, "fusion makes no cycle");
  return order;
}

} // namespace gradfuse::fusion
