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
  /// Set if the budget is out of reach: the least one that is not.
  std::optional<std::int64_t> leastBytes{};
};

/// Frees values while they wait for a reader, and computes them again for it, until `arenaOf` the
/// graph is at most `budget`. If that is out of reach, the graph stays as it is.
///
/// Requires: a scheduled graph, which it stays. Preserves: results and state, bit for bit, since
/// the same kernels get the same operands. Cost: a bounded number of sweeps.
BudgetReport fitBudget(Graph &graph, std::int64_t budget, const DeviceFacts &facts,
                       llvm::function_ref<std::int64_t(const Graph &)> arenaOf);

/// What holds for two entries that share an arena. The costs are those of the larger one.
BudgetReport jointReport(const BudgetReport &a, const BudgetReport &b);

/// Refuses a budget that is out of reach, and names the least one that works.
void requireBudgetMet(const BudgetReport &report, std::int64_t budget);

} // namespace gradfuse
