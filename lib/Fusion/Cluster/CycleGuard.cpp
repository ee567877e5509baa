#include "Cluster/CycleGuard.h"

#include <algorithm>
#include <numeric>

namespace gradfuse::fusion {
namespace {

/// Where a merge is possible, one of its ends nearly always has few kernels within the band.
constexpr std::size_t maxSearchedKernels = 24;
/// Between kernels so far apart, as a saved activation's are in a very deep model, a search that
/// does not end at once hardly ever does.
constexpr std::uint32_t farApart = 1 << 14;
constexpr std::size_t maxSearchedKernelsIfFar = 2;
constexpr int maxSearchedEdges = 1024;

/// Calls `visit` with the step at the other end of each edge, until that returns false.
template <class Visit>
bool forEachNeighbour(const StepGraph &graph, StepId id, bool forward, Visit visit) {
  const Step &step = graph.steps[id];
  if (!forward)
    return llvm::all_of(step.after, visit) && llvm::all_of(step.reads, [&](const Read &read) {
             const StepId producer = graph.tensors[read.tensor].producer;
             return producer == none || visit(producer);
           });
  const auto visitReaders = [&](TensorId tensor) {
    return llvm::all_of(graph.tensors[tensor].readers, visit);
  };
  if (!llvm::all_of(step.before, visit))
    return false;
  if (step.primitive)
    return visitReaders(step.result);
  for (std::size_t index = 0; index < step.source->resultCount; ++index)
    if (!visitReaders(graph.tensorOf[step.source->result(index).index]))
      return false;
  return true;
}

} // namespace

CycleGuard::CycleGuard(const Kernels &kernels)
    : kernels_(kernels), level_(kernels.all.size()), visitedIn_(kernels.all.size()) {
  std::iota(level_.begin(), level_.end(), 0);
}

CycleGuard::Outcome CycleGuard::search(KernelId start, KernelId goal, bool forward) {
  int edges = maxSearchedEdges;
  const auto [low, high] = std::minmax(start, goal);
  const std::size_t maxKernels =
      high - low < farApart ? maxSearchedKernels : maxSearchedKernelsIfFar;
  mergedLevel_ = level_[goal];
  visited_ = {start};
  visitedIn_[start] = ++searches_;
  for (std::size_t next = 0; next < visited_.size(); ++next) {
    Outcome outcome = Outcome::Clear;
    const auto visit = [&](StepId step) {
      const KernelId kernel = kernels_.home[step];
      if (next == 0 && kernel == start)
        return true;
      if (kernel == goal && next > 0) {
        outcome = Outcome::Path;
      } else if (--edges < 0 || visited_.size() > maxKernels) {
        outcome = Outcome::GaveUp;
      } else if (kernel != goal && visitedIn_[kernel] != searches_ &&
                 (forward ? level_[kernel] <= mergedLevel_ : level_[kernel] >= mergedLevel_)) {
        visitedIn_[kernel] = searches_;
        visited_.push_back(kernel);
      }
      return outcome == Outcome::Clear;
    };
    for (const StepId step : kernels_.all[visited_[next]].steps)
      if (!forEachNeighbour(kernels_.graph, step, forward, visit))
        return outcome;
  }
  return Outcome::Clear;
}

Refusal CycleGuard::checkOneWay(KernelId first, KernelId second) {
  for (const bool forward : {false, true}) {
    const Outcome outcome = forward ? search(first, second, true) : search(second, first, false);
    if (outcome == Outcome::Clear)
      return {};
    if (outcome == Outcome::Path)
      return {Refusal::Kind::Cycle, "another kernel must run between them"};
  }
  return {Refusal::Kind::Cycle, "too many kernels lie between them to rule one out"};
}

Refusal CycleGuard::check(KernelId a, KernelId b) {
  if (level_[a] > level_[b])
    std::swap(a, b);
  if (level_[a] == level_[b])
    if (const Refusal refusal = checkOneWay(b, a))
      return refusal;
  return checkOneWay(a, b);
}

void CycleGuard::commit(KernelId merged) {
  for (const KernelId kernel : visited_)
    level_[kernel] = mergedLevel_;
  level_[merged] = mergedLevel_;
}

} // namespace gradfuse::fusion
