// Rules that differentiate a graph: the arms of an If, a kernel's body, or an expansion. The
// backward pass computes that graph again, since its inner values are out of sight. And the rule
// that is a graph, which the user wrote.
#include "Differentiator.h"

#include "gradfuse/IR/Rewriter.h"
#include "gradfuse/Support/Error.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::autodiff {
namespace {

/// The operands from `first` on, then the gradient of each result that has one.
Values bodyArguments(const RuleContext &c, std::size_t first) {
  Values arguments;
  for (std::size_t index = first; index < c.operandCount(); ++index)
    arguments.push_back(c.x(index));
  for (std::size_t index = 0; index < c.resultCount(); ++index)
    if (c.hasGrad(index))
      arguments.push_back(c.dy(index));
  return arguments;
}

/// The gradients that are needed among the operands from `first` on, which `body` takes.
Exprs differentiateBody(RuleContext &c, std::size_t first, const Graph &body, Builder &build,
                        ValuesRef arguments) {
  for (const Node &node : body.nodes())
    if (!node.refs().empty() || node.op == Op::InplaceAssign)
      fail("{} writes in place, so it cannot be computed again; pass --grad=none", describe(node));
  const ValuesRef operands = arguments.take_front(c.operandCount() - first);
  const Exprs results = build.inlineGraph(body, operands);
  Values outputs, variables;
  for (std::size_t index = 0; index < results.size(); ++index)
    if (c.hasGrad(index))
      outputs.push_back(results[index]);
  for (std::size_t index = 0; index < operands.size(); ++index)
    if (c.needsGrad(first + index))
      variables.push_back(operands[index]);

  Exprs gradients =
      c.differentiator.sweep(build, outputs, arguments.drop_front(operands.size()), variables);
  for (auto [gradient, variable] : llvm::zip(gradients, variables))
    if (!gradient)
      gradient = fullLike(build(variable), 0);
  return gradients;
}

/// Puts the gradients that are needed in their operands' places.
Exprs spreadOverOperands(const RuleContext &c, llvm::ArrayRef<Expr> needed) {
  Exprs gradients;
  const Expr *next = needed.begin();
  for (std::size_t index = 0; index < c.operandCount(); ++index)
    gradients.push_back(c.needsGrad(index) ? *next++ : noGrad);
  return gradients;
}

Exprs throughGraph(RuleContext &c, const Graph &body) {
  return spreadOverOperands(c, differentiateBody(c, 0, body, c.build, bodyArguments(c, 0)));
}

Exprs ifGrad(RuleContext &c) {
  const auto arm = [&c](std::size_t region) {
    return [&c, region](Builder &build, llvm::ArrayRef<Expr> parameters) {
      return differentiateBody(c, 1, *c.operation().regions[region], build, idsOf(parameters));
    };
  };
  return spreadOverOperands(c, c.build.ifElse(c.x(0), bodyArguments(c, 1), arm(0), arm(1)));
}

Exprs fusedGrad(RuleContext &c) {
  const Graph &body = *c.operation().regions[0];
  for (const auto [parameter, type] : llvm::zip(body.parameterValues(), c.types()))
    if (!type.layout.isDefault() || body.type(parameter).shape != type.shape)
      fail("the kernel's {} is not in the default format; pass --grad=none", toString(type));
  return throughGraph(c, body);
}

Exprs customGrad(RuleContext &c) {
  Values arguments;
  for (std::size_t index = 0; index + c.resultCount() < c.operandCount(); ++index)
    arguments.push_back(c.x(index));
  // The node's results stand for its last operands, so that the rule applies at higher orders too.
  for (std::size_t index = 0; index < c.resultCount(); ++index)
    arguments.push_back(c.y(index));
  for (std::size_t index = 0; index < c.resultCount(); ++index)
    arguments.push_back(c.dy(index));
  Exprs gradients = c.build.inlineGraph(*c.operation().regions[0], arguments);
  gradients.resize(c.operandCount());
  return gradients;
}

} // namespace

Exprs throughExpansion(RuleContext &c) {
  return throughGraph(c, expansionOf(c.operation(), c.types()));
}

Rules controlRules() {
  return {
      {Op::If, unread::results, ifGrad},
      {Op::CustomGradient, unread::none, customGrad},
      {Op::Fused, unread::results, fusedGrad},
  };
}

} // namespace gradfuse::autodiff
