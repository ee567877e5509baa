#pragma once

#include "Cluster/Kernels.h"

namespace gradfuse::fusion {

/// Tells whether two kernels can merge without a cycle, in bounded time.
///
/// Each kernel has a level that never falls along an edge, so a path between two kernels stays
/// within their levels. The guard searches that band from either end, and gives up after a fixed
/// number of steps. What a search has visited moves to its far end, which makes room for the merge.
class CycleGuard {
public:
  /// The kernels must stand in a topological order.
  explicit CycleGuard(const Kernels &kernels);

  Refusal check(KernelId a, KernelId b);
  /// Call after a check() that found nothing, with the kernel that the two have become.
  void commit(KernelId merged);

private:
  enum class Outcome : std::uint8_t { Clear, Path, GaveUp };

  /// Looks for a path from `first` to `second` through a third kernel.
  Refusal checkOneWay(KernelId first, KernelId second);
  Outcome search(KernelId start, KernelId goal, bool forward);

  const Kernels &kernels_;
  std::vector<std::uint32_t> level_;
  std::vector<std::uint64_t> visitedIn_;
  std::uint64_t searches_ = 0;
  std::vector<KernelId> visited_;
  std::uint32_t mergedLevel_ = 0;
};

} // namespace gradfuse::fusion
