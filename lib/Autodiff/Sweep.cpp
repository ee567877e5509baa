// The reverse sweep. Expand.cpp has the other half of Differentiator.
#include "Differentiator.h"

#include "GradientSums.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>

namespace gradfuse::autodiff {
namespace {

/// The node's operation without the attributes that any op may have, which no rule depends on.
Operation ownOperation(const Node &node) {
  Operation operation = node;
  for (const Attr &attr : node.attrs)
    if (!llvm::is_contained(opInfo(node.op).attrs, attr.key))
      operation.attrs.erase(*attr.key);
  return operation;
}

} // namespace

ValueTable<bool> Differentiator::dependentValues(Builder &build, ValuesRef variables) const {
  ValueTable<bool> dependent(build.graph(), false);
  for (const ValueId variable : variables)
    dependent[variable] = true;
  for (const Node &node : build.graph().nodes()) {
    const Rule *rule = lookup_(node.op);
    if ((rule && !rule->body) ||
        llvm::none_of(node.operands, [&](ValueId operand) { return dependent[operand]; }))
      continue;
    for (const ValueId result : node.results())
      dependent[result] = isFloat(build.type(result).dtype);
  }
  return dependent;
}

Exprs Differentiator::sweep(Builder &build, ValuesRef outputs, ValuesRef seeds,
                            ValuesRef variables) {
  const Location outerLocation = build.location;
  const ValueTable<bool> dependent = dependentValues(build, variables);
  const std::size_t forwardNodes = build.graph().nodes().size();
  GradientSums sums(build);
  for (const auto [output, seed] : llvm::zip(outputs, seeds))
    if (seed && dependent[output])
      sums.add(output, seed);

  for (std::size_t index = forwardNodes; index-- > 0;) {
    const Node &node = build.graph().nodes()[index];
    build.location = {node.location.node, true};
    Values incoming;
    for (const ValueId result : node.results())
      incoming.push_back(sums.total(result));
    if (llvm::none_of(incoming, [](ValueId gradient) { return static_cast<bool>(gradient); }))
      continue;
    Flags needsGrad;
    for (const ValueId operand : node.operands)
      needsGrad.push_back(dependent[operand]);
    const Exprs gradients = withContext([&] { return "the gradient of " + describe(node); },
                                        [&] { return backward(build, node, needsGrad, incoming); });
    for (const auto [operand, gradient] : llvm::zip(node.operands, gradients))
      if (gradient)
        sums.add(operand, gradient);
  }

  build.location = outerLocation;
  Exprs gradients;
  for (const ValueId variable : variables)
    gradients.push_back(build(sums.total(variable)));
  return gradients;
}

Exprs Differentiator::backward(Builder &build, const Node &node, const Flags &needsGrad,
                               ValuesRef gradients) {
  Exprs result(node.operands.size());
  const Rule *rule = lookup_(node.op);
  if (!rule) {
    withoutRule_[node.op].push_back(node.location.node.str());
    // Stand-ins keep the sweep going, so that it finds the other ops without a rule too.
    for (std::size_t index = 0; index < result.size(); ++index)
      if (needsGrad[index])
        result[index] = build(node.operands[index]);
    return result;
  }

  Values arguments = node.operands;
  const Values results = node.results();
  llvm::append_range(arguments, results);
  llvm::append_range(arguments, gradients);
  RuleSite site{
      ownOperation(node), build.types(node.operands), build.types(results), needsGrad, {}};
  for (const ValueId gradient : gradients)
    site.hasGrad.push_back(static_cast<bool>(gradient));
  llvm::SmallVector<const Literal *, 4> constants;
  for (const ValueId operand : node.operands)
    constants.push_back(build.graph().constantOf(operand));

  const SharedRule expanded = expand(*rule, std::move(site), constants);
  const Exprs outputs = build.inlineGraph(expanded->graph, arguments);
  for (const auto [operand, gradient] : llvm::zip(expanded->operands, outputs))
    result[operand] = gradient;
  return result;
}

void Differentiator::requireRules() const {
  if (withoutRule_.empty())
    return;
  std::string list;
  for (auto [op, nodes] : withoutRule_) {
    list += fmt::format("\n  {}{}: {}", opName(op),
                        op == Op::While ? " (a Loop or Scan whose trip count is not known)" : "",
                        plural(static_cast<std::int64_t>(nodes.size()), "node"));
    llvm::erase_if(nodes, [](const auto &name) { return name.empty(); });
    std::reverse(nodes.begin(), nodes.end());
    if (!nodes.empty())
      list += ", " + quoteList(nodes);
  }
  fail("no gradient rule for these ops between the variables and the outputs:{}\nchoose variables "
       "that do not feed them with --wrt or --freeze, or pass --grad=none",
       list);
}

} // namespace gradfuse::autodiff
