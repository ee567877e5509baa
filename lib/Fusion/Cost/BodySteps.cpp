#include "Cost/BodySteps.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::fusion {

/// Such a sum is assigned only to name the zeroed buffer that it adds into.
static bool isAtomicSum(const Graph &body, ValueId value) {
  const Node *sum = body.producer(value);
  return sum != nullptr && sum->attrs.has(attr::atomicAdd);
}

BodySteps::BodySteps(const Recipe &recipe, const Node &node, Writes writes) : node_(node) {
  const Graph &body = *recipe.body;
  llvm::SmallVector<Read> parameters;
  for (const ValueId parameter : body.parameterValues())
    parameters.push_back({graph_.addTensor(body.type(parameter))});
  results_ = graph_.addRecipe(recipe, parameters, node);
  for (std::size_t index = 0; writes == Writes::InPlace && index < results_.size(); ++index)
    if (const Node *write = body.producer(body.outputs[index].value, Op::InplaceAssign);
        write && !isAtomicSum(body, write->operands[1]))
      results_[index] = graph_.addStore(recipe.stores[index], results_[index],
                                        parameters[body.resultIndex(write->operands[0])], node);
}

LoopNest BodySteps::nest(const DeviceFacts &facts, const FusionRules *rules) const {
  return nestOf(facts, rules, [](std::size_t) { return true; });
}

std::vector<LoopNest> BodySteps::partNests(const DeviceFacts &facts,
                                           const FusionRules *rules) const {
  const Ints parts = node_.attrs.getOr(attr::parallelParts, Ints(results_.size(), 0));
  std::vector<LoopNest> nests;
  for (std::int64_t part = 0; part < std::ssize(node_.attrs.getOr(attr::coreNum, {1})); ++part)
    nests.push_back(nestOf(facts, rules, [&](std::size_t result) {
      return result < parts.size() && parts[result] == part;
    }));
  return nests;
}

/// A result that is a mere copy of an operand has no step, and is read and written once.
LoopNest BodySteps::nestOf(const DeviceFacts &facts, const FusionRules *rules,
                           llvm::function_ref<bool(std::size_t)> isWanted) const {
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
  LoopNest nest = NestAnalysis(graph_, facts, rules)
                      .analyze(stepsFor(stored), [&](TensorId tensor, std::size_t /*reads*/) {
                        return stored[tensor];
                      });
  nest.bytes += copied;
  return nest;
}

Steps BodySteps::stepsFor(std::vector<bool> needed) const {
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

std::optional<Recipe> recipeOfKernel(const Node &fused) {
  const auto writesAside = [](const Node &inner) {
    return inner.op == Op::Assign ||
           (inner.op == Op::InplaceAssign && !inner.attrs.has(attr::fakeOutput));
  };
  if (llvm::any_of(fused.regions[0]->nodes(), writesAside))
    return std::nullopt;
  return makeRecipe(fused.regions[0]);
}

} // namespace gradfuse::fusion
