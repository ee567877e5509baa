// --memory-budget: trades time for memory, by running kernels a second time.
#pragma once

#include "gradfuse/IR/Graph.h"
#include "gradfuse/Target/DeviceFacts.h"

#include <llvm/ADT/STLFunctionalExtras.h>

namespace gradfuse {

/// What it took to meet a budget.
struct BudgetReport {
  /// The arena without a budget.
  std::int64_t unboundedBytes = 0;
  std::int64_t addedLaunches = 0;
  /// As a fraction of the step's time, by the device's nominal figures.
  double addedTime = 0;
};

/// Frees values while they wait for a reader, and computes them again for it, until `arenaOf` the
/// graph is at most `budget`. If that is out of reach, the error names a budget that is met.
///
/// Requires: a scheduled graph, which it stays. Preserves: results and state, bit for bit, since
/// the same kernels get the same operands. Cost: a bounded number of sweeps.
BudgetReport fitBudget(Graph &graph, std::int64_t budget, const DeviceFacts &facts,
                       llvm::function_ref<std::int64_t(const Graph &)> arenaOf);

} // namespace gradfuse
