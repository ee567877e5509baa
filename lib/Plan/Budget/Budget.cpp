// The search counts live bytes, but the arena also has gaps. So each answer is measured.
#include "gradfuse/Plan/Budget.h"

#include "Budget/LaunchTime.h"
#include "Budget/Search.h"
#include "gradfuse/IR/Analysis.h"
#include "gradfuse/Plan/Plan.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse {
namespace budget {
namespace {

using ArenaOf = llvm::function_ref<std::int64_t(const Graph &)>;

/// A value for the flag that is no less than `bytes`.
std::string budgetOfAtLeast(std::int64_t bytes) {
  constexpr std::int64_t mebibyte = kibibyte * kibibyte;
  if (bytes < 10 * mebibyte)
    return fmt::format("{}B", bytes);
  const std::int64_t tenths = bytes / mebibyte * 10 + ceilDiv(bytes % mebibyte * 10, mebibyte);
  return fmt::format("{}.{}MiB", tenths / 10, tenths % 10);
}

/// `replay` is known to fit, in an arena of `arenaBytes`.
Graph cheapestGraph(const Timeline &timeline, const Replay &replay, std::int64_t arenaBytes,
                    std::int64_t budget, ArenaOf arenaOf) {
  for (const std::int64_t slack : {budget - arenaBytes, std::int64_t{0}})
    if (Graph graph =
            graphOf(timeline, withoutNeedlessRepeats(timeline, replay, replay.peakBytes + slack));
        arenaOf(graph) <= budget)
      return graph;
  return graphOf(timeline, replay);
}

std::optional<Graph> graphWithin(const Timeline &timeline, std::int64_t budget, ArenaOf arenaOf,
                                 BudgetReport &report) {
  // The candidates do not depend on the budget, so a budget is met exactly if it is `least` or
  // more.
  std::int64_t least = report.unboundedBytes;
  std::vector<Replay> tooHigh;
  Search search(timeline);
  while (std::optional<Replay> replay = search.next()) {
    if (replay->peakBytes > budget) {
      tooHigh.push_back(std::move(*replay));
      continue;
    }
    least = std::min(least, arenaOf(graphOf(timeline, *replay)));
    if (least <= budget)
      return cheapestGraph(timeline, *replay, least, budget, arenaOf);
  }
  // An arena may be smaller than the count of live bytes.
  for (const Replay &replay : llvm::reverse(tooHigh)) {
    if (replay.peakBytes < least)
      least = std::min(least, arenaOf(graphOf(timeline, replay)));
    if (least <= budget)
      return graphOf(timeline, replay);
  }
  report.leastBytes = least;
  return std::nullopt;
}

} // namespace
} // namespace budget

BudgetReport fitBudget(Graph &graph, std::int64_t budget, const DeviceFacts &facts,
                       budget::ArenaOf arenaOf) {
  removeDeadNodes(graph);
  BudgetReport report{.unboundedBytes = arenaOf(graph)};
  if (report.unboundedBytes <= budget)
    return report;
  std::optional<Graph> fitted =
      budget::graphWithin(budget::Timeline(graph, facts), budget, arenaOf, report);
  if (!fitted)
    return report;
  report.addedLaunches =
      llvm::count_if(fitted->nodes(), isLaunch) - llvm::count_if(graph.nodes(), isLaunch);
  report.addedTime = budget::secondsOf(*fitted, facts) / budget::secondsOf(graph, facts) - 1;
  graph = std::move(*fitted);
  return report;
}

BudgetReport jointReport(const BudgetReport &a, const BudgetReport &b) {
  BudgetReport joint = a.unboundedBytes >= b.unboundedBytes ? a : b;
  joint.leastBytes = std::max(a.leastBytes, b.leastBytes);
  return joint;
}

void requireBudgetMet(const BudgetReport &report, std::int64_t budget) {
  if (report.leastBytes)
    fail("--memory-budget cannot be met: the arena of {} shrinks only to {}, not to {}; the least "
         "that works is --memory-budget={}",
         formatBytes(report.unboundedBytes), formatBytes(*report.leastBytes), formatBytes(budget),
         budget::budgetOfAtLeast(*report.leastBytes));
}

} // namespace gradfuse
