// The kernels that clustering starts from, in the order of the source.
#include "Cluster/Kernels.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::fusion {
namespace {

/// Each merge analyzes a whole kernel, so a long run of elementwise ops is taken in one piece.
constexpr std::size_t shortestRun = 16;

/// An update stays whole at any cost, since its halves would pass whole copies of the state.
bool updatesWeight(const Node &node) {
  return isComposite(node.op) && node.refs().size() == node.resultCount;
}

void seedEachStep(Kernels &kernels, StepsRef steps) {
  for (const StepId step : steps)
    kernels.add({step}, kernels.analyzeAlone({step}));
}

/// For an op that fills many kernels, such as a sum of thousands of terms.
void seedInPieces(Kernels &kernels, StepsRef steps) {
  while (!steps.empty()) {
    Steps piece{steps.front()};
    for (int weight = kernels.weightOf(piece); piece.size() < steps.size();) {
      if ((weight += kernels.weightOf(steps[piece.size()])) > maxKernelOps)
        break;
      piece.push_back(steps[piece.size()]);
    }
    steps = steps.drop_front(piece.size());
    if (LoopNest nest = kernels.analyzeAlone(piece); !nest.refusal)
      kernels.add(std::move(piece), std::move(nest));
    else
      seedEachStep(kernels, piece);
  }
}

void seedUnit(Kernels &kernels, const Unit &unit) {
  const Step &first = kernels.graph.steps[unit.steps.front()];
  if (!first.primitive)
    return kernels.add(unit.steps, {});
  LoopNest nest = kernels.analyzeAlone(unit.steps);
  if (!nest.refusal && (nest.occupancy == 1 || updatesWeight(*first.source)))
    return kernels.add(unit.steps, std::move(nest));
  if (kernels.weightOf(unit.steps) > 4 * maxKernelOps)
    return seedInPieces(kernels, unit.steps);
  seedEachStep(kernels, unit.steps);
}

/// Consecutive units of elementwise steps, of which each reads a tensor of the run's size that the
/// run has computed or read. Nothing stands between them, so they make no cycle.
class ElementwiseRun {
public:
  explicit ElementwiseRun(Kernels &kernels) : kernels_(kernels), graph_(kernels.graph) {}

  void add(const Unit &unit) {
    const bool isElementwise =
        llvm::all_of(unit.steps, [&](StepId step) { return graph_.steps[step].is(Walk::Map); });
    const int weight = kernels_.weightOf(unit.steps);
    if (!isElementwise || weight_ + weight > maxKernelOps || !isContinuedBy(unit))
      flush();
    if (!isElementwise)
      return seedUnit(kernels_, unit);
    units_.push_back(&unit);
    steps_.append(unit.steps);
    weight_ += weight;
  }

  void flush() {
    std::optional<LoopNest> nest;
    if (units_.size() >= shortestRun)
      nest = kernels_.analyzeAlone(steps_);
    if (nest && !nest->refusal)
      kernels_.add(steps_, std::move(*nest));
    else
      for (const Unit *unit : units_)
        seedUnit(kernels_, *unit);
    units_.clear();
    steps_.clear();
    weight_ = 0;
  }

private:
  bool isContinuedBy(const Unit &unit) const {
    if (steps_.empty())
      return true;
    if (kernels_.spanOf(steps_.back()) != kernels_.spanOf(unit.steps.back()))
      return false;
    const Step &last = graph_.steps[steps_.back()];
    const auto isShared = [&](const Read &read) {
      const StepTensor &tensor = graph_.tensors[read.tensor];
      const auto isSame = [&](const Read &other) { return other.tensor == read.tensor; };
      return !tensor.isInline && tensor.elements() == last.primitive->extent &&
             (kernels_.computes(steps_, read.tensor) || llvm::any_of(last.reads, isSame));
    };
    return graph_.steps[unit.steps.back()].primitive->extent == last.primitive->extent &&
           llvm::any_of(unit.steps, [&](StepId step) {
             return llvm::any_of(graph_.steps[step].reads, isShared);
           });
  }

  Kernels &kernels_;
  const StepGraph &graph_;
  std::vector<const Unit *> units_;
  Steps steps_;
  int weight_ = 0;
};

} // namespace

void seed(Kernels &kernels) {
  ElementwiseRun run(kernels);
  for (const Unit &unit : kernels.graph.units)
    if (!unit.steps.empty())
      run.add(unit);
  run.flush();
}

} // namespace gradfuse::fusion
