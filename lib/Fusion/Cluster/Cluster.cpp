// Merges kernels greedily, across the largest tensors first. A merge must make no cycle, fit the
// size cap, be one loop nest, and take less time in the cost model than the two launches do.
#include "Cluster/CycleGuard.h"
#include "Cluster/Kernels.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/STLExtras.h>

namespace gradfuse::fusion {
namespace {

/// A merge can make another one possible, but hardly ever more than twice over.
constexpr int maxRounds = 3;
/// How many earlier readers of a tensor each reader tries to share its load with.
constexpr std::size_t siblingReach = 3;
constexpr std::size_t manyReaders = 8;
/// Once so many pairs of a tensor's readers in a row cannot merge, as the users of a
/// recurrent weight cannot, only one pair in so many is tried until some merge.
constexpr std::uint32_t patience = 64;

/// Two steps that touch one tensor.
struct Link {
  TensorId tensor;
  StepId first, second;
  std::int64_t bytes = 0;
};

bool takesOperandsFromMemory(const Step &step) {
  return step.is(Walk::Fetch) || step.is(Walk::Product);
}

class Clusterer {
public:
  explicit Clusterer(Kernels &kernels)
      : kernels_(kernels), graph_(kernels.graph), guard_(kernels), grownAt_(kernels.all.size()),
        refusedInARow_(graph_.tensors.size()) {}

  void run() {
    std::vector<Link> links = findLinks();
    for (int round = 0; round < maxRounds; ++round) {
      const std::uint32_t before = merges_;
      for (const Link &link : links)
        tryMerge(link);
      if (merges_ == before)
        break;
      llvm::erase_if(links, [&](const Link &link) {
        return kernels_.home[link.first] == kernels_.home[link.second];
      });
    }
  }

  Refusal refusalOf(const Link &link) {
    const Refusal refusal = judge(link).nest.refusal;
    return refusal ? refusal
                   : Refusal{Refusal::Kind::Cost, "it would only pay after the last round"};
  }

private:
  std::vector<Link> findLinks() const {
    std::vector<Link> edges;
    std::vector<Link> siblings;
    const auto add = [&](std::vector<Link> &links, TensorId tensor, StepId first, StepId second) {
      if (graph_.steps[first].primitive && graph_.steps[second].primitive &&
          kernels_.home[first] != kernels_.home[second])
        links.push_back({tensor, first, second, graph_.tensors[tensor].bytes});
    };
    for (TensorId id = 0; id < graph_.tensors.size(); ++id) {
      const StepTensor &tensor = graph_.tensors[id];
      Steps earlier;
      for (const StepId reader : tensor.readers) {
        if (tensor.producer != none && !takesOperandsFromMemory(graph_.steps[reader]))
          add(edges, id, tensor.producer, reader);
        if (tensor.constant || tensor.elements() == 1 || !graph_.steps[reader].primitive ||
            (!earlier.empty() && kernels_.home[earlier.back()] == kernels_.home[reader]))
          continue;
        for (const StepId sibling : StepsRef(earlier).take_back(siblingReach))
          add(siblings, id, sibling, reader);
        earlier.push_back(reader);
      }
    }
    edges.insert(edges.end(), siblings.begin(), siblings.end());
    const auto isLarger = [](const Link &a, const Link &b) { return a.bytes > b.bytes; };
    if (!llvm::is_sorted(edges, isLarger))
      llvm::stable_sort(edges, isLarger);
    return edges;
  }

  /// A small value that two large kernels share, like a learning rate, ties them to one another
  /// for next to no gain. A reduction's result is what stitching is for.
  bool isTooSlight(const Link &link, const Kernel &a, const Kernel &b) const {
    const StepTensor &tensor = graph_.tensors[link.tensor];
    const std::int64_t elements = tensor.elements();
    const auto reduces = [&](StepId step) { return graph_.steps[step].is(Walk::Reduce); };
    if (tensor.producer != link.first)
      return elements < std::max(a.nest.extent, b.nest.extent);
    // All the other readers would have to wait for the one that took it in.
    if (elements < b.nest.extent && tensor.readers.size() > manyReaders)
      return true;
    return elements < std::min(a.nest.extent, b.nest.extent) && llvm::none_of(a.steps, reduces) &&
           !graph_.steps[link.first].is(Walk::Crop);
  }

  /// The merged kernel, whose nest may hold a refusal.
  Kernel judge(const Link &link) {
    const KernelId a = kernels_.home[link.first];
    const KernelId b = kernels_.home[link.second];
    if (kernels_.all[a].weight + kernels_.all[b].weight > maxKernelOps)
      return {{}, {tooLarge}};
    if (kernels_.spanOf(link.first) != kernels_.spanOf(link.second))
      return {{}, {{Refusal::Kind::Cost, "one kernel could keep too much in memory"}}};
    if (const Refusal refusal = guard_.check(a, b))
      return {{}, {refusal}};
    if (isTooSlight(link, kernels_.all[a], kernels_.all[b]))
      return {{}, {{Refusal::Kind::Cost, "the value is too small to join them for"}}};
    Kernel merged{unionOf(kernels_.all[a].steps, kernels_.all[b].steps)};
    merged.nest = kernels_.analyzeAlone(merged.steps);
    if (!merged.nest.refusal &&
        merged.nest.seconds(kernels_.policy.facts) >= kernels_.secondsOf(a) + kernels_.secondsOf(b))
      merged.nest.refusal = {Refusal::Kind::Cost, "one kernel would take longer than the two"};
    return merged;
  }

  void tryMerge(const Link &link) {
    const auto [kept, gone] = std::minmax({kernels_.home[link.first], kernels_.home[link.second]});
    if (kept == gone)
      return;
    const bool areSiblings = graph_.tensors[link.tensor].producer != link.first;
    std::uint32_t &refusals = refusedInARow_[link.tensor];
    if (areSiblings && refusals >= patience && ++refusals % patience != 0)
      return;
    // The links come largest first, so a later one between the same kernels has no more to offer.
    const std::pair pair(kept, gone);
    if (const auto refused = refusedAt_.find(pair);
        refused != refusedAt_.end() && refused->second >= std::max(grownAt_[kept], grownAt_[gone]))
      return;

    Kernel merged = judge(link);
    if (areSiblings)
      refusals = merged.nest.refusal ? refusals + 1 : 0;
    if (merged.nest.refusal) {
      refusedAt_[pair] = merges_;
      return;
    }
    guard_.commit(kept);
    for (const StepId step : kernels_.all[gone].steps)
      kernels_.home[step] = kept;
    kernels_.all[gone].steps = Steps();
    kernels_.all[kept].weight += kernels_.all[gone].weight;
    kernels_.all[kept].steps = std::move(merged.steps);
    kernels_.all[kept].nest = std::move(merged.nest);
    grownAt_[kept] = ++merges_;
  }

  Kernels &kernels_;
  const StepGraph &graph_;
  CycleGuard guard_;
  /// The number of merges so far. It serves as the clock of `grownAt_` and `refusedAt_`.
  std::uint32_t merges_ = 0;
  std::vector<std::uint32_t> grownAt_;
  /// For each tensor, how many pairs of its readers in a row could not merge.
  std::vector<std::uint32_t> refusedInARow_;
  llvm::DenseMap<std::pair<KernelId, KernelId>, std::uint32_t> refusedAt_;
};

} // namespace

Refusals cluster(Kernels &kernels) {
  Clusterer clusterer(kernels);
  clusterer.run();

  Refusals refusals;
  if (!kernels.policy.explain)
    return refusals;
  const StepGraph &graph = kernels.graph;
  for (TensorId id = 0; id < graph.tensors.size(); ++id) {
    const StepId producer = graph.tensors[id].producer;
    if (producer == none || !graph.steps[producer].primitive)
      continue;
    for (const StepId reader : graph.tensors[id].readers)
      if (graph.steps[reader].primitive && kernels.home[reader] != kernels.home[producer])
        refusals[{id, reader}] = clusterer.refusalOf({id, producer, reader});
  }
  return refusals;
}

} // namespace gradfuse::fusion
