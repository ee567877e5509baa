// Counts the bytes of one launch, by the same loop nests that steer fusion.
#include "Cost/LoopNest.h"

#include "gradfuse/IR/DeviceShape.h"
#include "gradfuse/IR/Rewriter.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse {
namespace fusion {
namespace {

/// The steps of a body, whose first tensors are its parameters.
class BodySteps {
public:
  BodySteps(const Recipe &recipe, const Node &node) {
    const Graph &body = *recipe.body;
    llvm::SmallVector<Read> parameters;
    for (const ValueId parameter : body.parameterValues())
      parameters.push_back({graph_.addTensor(body.type(parameter))});
    results_ = graph_.addRecipe(recipe, parameters, node);
  }

  /// The nest that computes the results for which `isWanted`. A result that is a mere copy of an
  /// operand has no step, and is read and written once.
  LoopNest nestOf(const DeviceFacts &facts, llvm::function_ref<bool(std::size_t)> isWanted) const {
    std::vector<bool> stored(graph_.tensors.size());
    std::int64_t copied = 0;
    for (std::size_t index = 0; index < results_.size(); ++index) {
      if (!isWanted(index))
        continue;
      const StepTensor &tensor = graph_.tensors[results_[index]];
      if (tensor.producer == none || stored[results_[index]])
        copied += tensor.bytes * (tensor.producer == none && !tensor.isInline ? 2 : 1);
      stored[results_[index]] = true;
    }
    LoopNest nest = NestAnalysis(graph_, facts)
                        .analyze(stepsFor(stored), [&](TensorId tensor, std::size_t /*reads*/) {
                          return stored[tensor];
                        });
    nest.bytes += copied;
    return nest;
  }

private:
  Steps stepsFor(std::vector<bool> needed) const {
    Steps steps;
    for (StepId id = graph_.steps.size(); id-- > 0;) {
      if (!needed[graph_.steps[id].result])
        continue;
      steps.push_back(id);
      for (const Read &read : graph_.steps[id].reads)
        needed[read.tensor] = true;
    }
    std::reverse(steps.begin(), steps.end());
    return steps;
  }

  StepGraph graph_;
  llvm::SmallVector<TensorId> results_;
};

/// Each distinct operand once, and each result.
std::int64_t boundaryBytes(const Graph &graph, const Node &node) {
  std::int64_t written = 0;
  for (const ValueId result : node.results())
    written += deviceBytes(graph.type(result));
  llvm::SmallVector<std::pair<ValueId, std::int64_t>, 4> reads;
  for (std::size_t index = node.op == Op::Assign ? 1 : 0; index < node.operands.size(); ++index)
    reads.emplace_back(
        node.operands[index],
        bytesRead(node.op, index, deviceBytes(graph.type(node.operands[index])), written));
  llvm::sort(reads);
  reads.erase(std::unique(reads.begin(), reads.end()), reads.end());
  std::int64_t bytes = written;
  for (const auto &read : reads)
    bytes += read.second;
  return bytes;
}

/// Nothing for a foreign kernel that is no loop nest of ours.
std::optional<std::int64_t> fusedBytes(const Node &node, const DeviceFacts &facts) {
  const auto writesAside = [](const Node &inner) {
    return inner.op == Op::Assign ||
           (inner.op == Op::InplaceAssign && !inner.attrs.has(attr::fakeOutput));
  };
  const std::optional<Recipe> recipe = makeRecipe(node.regions[0]);
  if (!recipe || llvm::any_of(recipe->body->nodes(), writesAside))
    return std::nullopt;
  const BodySteps steps(*recipe, node);
  const Ints parts = node.attrs.getOr(attr::parallelParts, Ints(node.resultCount, 0));
  std::int64_t bytes = 0;
  for (std::size_t part = 0; part < node.attrs.getOr(attr::coreNum, {1}).size(); ++part) {
    const LoopNest nest = steps.nestOf(facts, [&](std::size_t result) {
      return result < parts.size() && parts[result] == static_cast<std::int64_t>(part);
    });
    if (nest.refusal)
      return std::nullopt;
    bytes += nest.bytes;
  }
  return bytes;
}

/// A library kernel is taken to be as good as can be: however many passes its expansion makes over
/// a row that does not fit on chip, it makes two.
std::int64_t secondPassBytes(const Graph &graph, const Node &node, const DeviceFacts &facts) {
  const auto isLarge = [&](ValueId operand) {
    return deviceBytes(graph.type(operand)) > facts.onChipBytes / std::ssize(node.operands);
  };
  if (!isComposite(node.op) || opInfo(node.op).kind == OpKind::Elementwise ||
      llvm::none_of(node.operands, isLarge))
    return 0;
  const std::optional<Recipe> recipe =
      makeRecipe(std::make_shared<Graph>(expansionOf(node, graph.types(node.operands))));
  if (!recipe)
    return 0;
  const LoopNest nest = BodySteps(*recipe, node).nestOf(facts, [](std::size_t) { return true; });
  std::int64_t bytes = 0;
  for (const TensorId operand : nest.reread)
    if (operand < node.operands.size())
      bytes += deviceBytes(graph.type(node.operands[operand]));
  return bytes;
}

} // namespace
} // namespace fusion

std::int64_t TrafficCounter::bytesMoved(const Node &node) {
  if (node.op == Op::Constant || isView(node))
    return 0;
  const Cost &cost = kinds_.get(node, [&] {
    return node.op == Op::Fused ? Cost{fusion::fusedBytes(node, target_)}
                                : Cost{{}, fusion::secondPassBytes(graph_, node, target_)};
  });
  return cost.total ? *cost.total : fusion::boundaryBytes(graph_, node) + cost.reread;
}

} // namespace gradfuse
