// Computes a cheap value again in the kernels that read it, from values that are in memory anyway.
// A reader gains if it loads those already, and the value's home gains if no reader is left.
#include "Cluster/Kernels.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::fusion {
namespace {

constexpr std::size_t maxRecomputedSteps = 20;
constexpr std::size_t maxRecomputingKernels = 8;
/// Each candidate analyzes whole kernels. Only a huge graph of full kernels uses up so many steps.
constexpr std::size_t baseBudget = 1 << 20, budgetPerStep = 2;

class Recomputer {
public:
  explicit Recomputer(Kernels &kernels)
      : kernels_(kernels), graph_(kernels.graph), loaders_(graph_.tensors.size()),
        loads_(graph_.tensors.size()), readWithout_(graph_.tensors.size(), none),
        position_(kernels.all.size()), budget_(baseBudget + budgetPerStep * graph_.steps.size()) {
    std::uint32_t position = 0;
    for (const KernelId id : kernels.order()) {
      position_[id] = position++;
      countLoads(id, +1);
    }
  }

  void run() {
    for (TensorId tensor = graph_.tensors.size(); tensor-- > 0 && analyzed_ < budget_;)
      if (loads_[tensor] > 0 && loads_[tensor] <= static_cast<int>(maxRecomputingKernels) &&
          graph_.tensors[tensor].producer != none && graph_.tensors[tensor].overwriter == none)
        consider(tensor);
  }

private:
  struct Change {
    KernelId id;
    Steps steps;
    LoopNest nest{};
    double gain = 0;
  };

  void countLoads(KernelId id, int change) {
    for (const TensorId input : kernels_.inputsOf(kernels_.all[id].steps)) {
      loads_[input] += change;
      if (change > 0)
        loaders_[input].push_back(id);
    }
  }

  bool isInMemory(TensorId id) const {
    const StepTensor &tensor = graph_.tensors[id];
    return tensor.producer == none || tensor.escapes || loads_[id] > 0;
  }

  /// The steps that give the tensor from values in memory; none if some are not cheap.
  Steps coneOf(TensorId tensor) const {
    Steps cone{graph_.tensors[tensor].producer};
    for (std::size_t next = 0; next < cone.size(); ++next) {
      const Step &step = graph_.steps[cone[next]];
      if (!step.is(Walk::Map) || cone.size() > maxRecomputedSteps)
        return {};
      const bool isSmaller = step.primitive->extent < graph_.steps[cone[0]].primitive->extent;
      if (!isSmaller && !isCheap(step.primitive->node->op))
        return {};
      for (const Read &read : step.reads)
        if (const StepId producer = graph_.tensors[read.tensor].producer;
            !isInMemory(read.tensor) && !llvm::is_contained(cone, producer))
          cone.push_back(producer);
    }
    llvm::sort(cone);
    return cone;
  }

  /// Whether the cone's inputs still have their values when the kernel runs.
  bool inputsSurvive(StepsRef cone, KernelId id) const {
    return llvm::all_of(kernels_.inputsOf(cone), [&](TensorId input) {
      const StepId overwriter = graph_.tensors[input].overwriter;
      return overwriter == none || position_[kernels_.home[overwriter]] >= position_[id];
    });
  }

  bool hasRoomFor(KernelId id, StepsRef cone) const {
    const Kernel &kernel = kernels_.all[id];
    int weight = kernel.weight;
    for (const StepId step : cone)
      if (!std::binary_search(kernel.steps.begin(), kernel.steps.end(), step))
        weight += graph_.steps[step].weight;
    return weight <= maxKernelOps;
  }

  bool isInSpanOf(KernelId id, StepsRef cone) const {
    const std::uint32_t span = kernels_.spanOf(kernels_.all[id]);
    return llvm::all_of(cone, [&](StepId step) { return kernels_.spanOf(step) == span; });
  }

  /// What it gains to give the kernel those steps, if it then no longer stores `dropped`.
  std::optional<Change> weigh(KernelId id, Steps steps, TensorId dropped = none) {
    Change change{id, std::move(steps), {}, kernels_.secondsOf(id)};
    if (change.steps.empty())
      return change;
    analyzed_ += change.steps.size();
    change.nest = kernels_.analyze(change.steps, [&](TensorId tensor, std::size_t /*reads*/) {
      return tensor != dropped && kernels_.homeOf(tensor) == id && isInMemory(tensor);
    });
    change.gain -= change.nest.seconds(kernels_.policy.facts);
    return change.nest.refusal ? std::nullopt : std::optional(std::move(change));
  }

  /// The kernel's steps that are still needed if it no longer stores `dropped`.
  Steps neededSteps(KernelId id, TensorId dropped) {
    Steps needed;
    needed.reserve(kernels_.all[id].steps.size());
    for (const StepId stepId : llvm::reverse(kernels_.all[id].steps)) {
      const Step &step = graph_.steps[stepId];
      const bool isStored =
          step.result != dropped && kernels_.home[stepId] == id && isInMemory(step.result);
      if (!isStored && !step.is(Walk::Store) && readWithout_[step.result] != dropped)
        continue;
      needed.push_back(stepId);
      for (const Read &operand : step.reads)
        readWithout_[operand.tensor] = dropped;
    }
    std::reverse(needed.begin(), needed.end());
    return needed;
  }

  llvm::SmallVector<Change, 2> weighReaders(TensorId tensor, StepsRef cone) {
    auto &loaders = loaders_[tensor];
    llvm::sort(loaders);
    loaders.erase(std::unique(loaders.begin(), loaders.end()), loaders.end());
    llvm::SmallVector<Change, 2> changes;
    for (const KernelId id : loaders) {
      const Steps &steps = kernels_.all[id].steps;
      if (steps.empty() || kernels_.isLibraryCall(id) || !hasRoomFor(id, cone) ||
          !isInSpanOf(id, cone) || !llvm::is_contained(kernels_.inputsOf(steps), tensor) ||
          !inputsSurvive(cone, id))
        continue;
      if (std::optional<Change> change = weigh(id, unionOf(steps, cone)))
        changes.push_back(std::move(*change));
    }
    return changes;
  }

  void consider(TensorId tensor) {
    const Steps cone = coneOf(tensor);
    if (cone.empty())
      return;
    llvm::SmallVector<Change, 2> changes = weighReaders(tensor, cone);
    if (static_cast<int>(changes.size()) == loads_[tensor] && !graph_.tensors[tensor].escapes) {
      const KernelId home = kernels_.homeOf(tensor);
      double losses = 0;
      for (const Change &change : changes)
        losses += std::max(0.0, -change.gain);
      if (std::optional<Change> relief = weigh(home, neededSteps(home, tensor), tensor);
          relief && relief->gain > losses) {
        for (Change &change : changes)
          apply(change);
        return apply(*relief);
      }
    }
    for (Change &change : changes)
      if (change.gain > 0 && loads_[tensor] + (graph_.tensors[tensor].escapes ? 1 : 0) > 1)
        apply(change);
  }

  void apply(Change &change) {
    countLoads(change.id, -1);
    kernels_.all[change.id].weight = kernels_.weightOf(change.steps);
    kernels_.all[change.id].steps = std::move(change.steps);
    kernels_.all[change.id].nest = std::move(change.nest);
    countLoads(change.id, +1);
  }

  Kernels &kernels_;
  const StepGraph &graph_;
  /// The kernels that load each tensor or once did, and how many do now.
  std::vector<llvm::SmallVector<KernelId, 2>> loaders_;
  std::vector<int> loads_;
  /// For each tensor, `dropped` of the last neededSteps() that found it read. No two calls drop the
  /// same tensor, so the marks need no clearing.
  std::vector<TensorId> readWithout_;
  std::vector<std::uint32_t> position_;
  std::size_t budget_, analyzed_ = 0;
};

} // namespace

bool isCheap(Op op) {
  constexpr std::array cheap{
      Op::Abs,        Op::Add,       Op::BroadcastTo,  Op::Cast,    Op::Div,       Op::Equal,
      Op::Floor,      Op::Greater,   Op::GreaterEqual, Op::Less,    Op::LessEqual, Op::LogicalAnd,
      Op::LogicalNot, Op::LogicalOr, Op::Maximum,      Op::Minimum, Op::Mul,       Op::Neg,
      Op::NotEqual,   Op::RealDiv,   Op::Select,       Op::Sign,    Op::Sub};
  return llvm::is_contained(cheap, op);
}

void recompute(Kernels &kernels) { Recomputer(kernels).run(); }

} // namespace gradfuse::fusion
