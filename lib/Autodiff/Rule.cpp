#include "Rule.h"

#include "gradfuse/Autodiff/Autodiff.h"
#include "gradfuse/Support/Error.h"

#include <algorithm>

namespace gradfuse::autodiff {

RuleContext::RuleContext(Builder &builder, const RuleSite &site, unsigned unreadValues,
                         llvm::ArrayRef<const Literal *> constants, Differentiator &sweeper)
    : build(builder), differentiator(sweeper), site_(site), unread_(unreadValues),
      constants_(constants) {
  for (const Types *types : {&site.operands, &site.results, &site.results})
    for (const Type &type : *types)
      parameters_.push_back(build.parameter({}, type));
}

Expr RuleContext::x(std::size_t operand) const {
  const unsigned bit = unread::x0 << std::min<std::size_t>(operand, 4);
  ensure((unread_ & bit) == 0, "a rule does not read an operand that it declares unread");
  return parameters_[operand];
}

Expr RuleContext::y(std::size_t result) const {
  ensure((unread_ & unread::results) == 0, "a rule does not read results that it declares unread");
  return parameters_[operandCount() + result];
}

Expr RuleContext::dy(std::size_t result) const {
  const Expr gradient = parameters_[operandCount() + resultCount() + result];
  return hasGrad(result) ? gradient : fullLike(gradient, 0);
}

Expr RuleContext::zeros(std::size_t operand) const { return fullLike(parameters_[operand], 0); }

const Literal *RuleContext::constant(std::size_t operand) {
  hasAskedForValue_ = true;
  return constants_[operand];
}

Shape keptShape(IntsRef shape, IntsRef axes) {
  Shape kept(shape.begin(), shape.end());
  for (const std::int64_t axis : axes)
    kept[axis] = 1;
  return kept;
}

std::int64_t reducedCount(IntsRef shape, IntsRef axes) {
  Shape reduced;
  for (const std::int64_t axis : axes)
    reduced.push_back(shape[axis]);
  return elementCount(reduced);
}

namespace {

/// Indexed by op. An op that has no rule yet has an empty entry.
using RuleTable = std::vector<std::optional<Rule>>;

RuleTable makeRuleTable() {
  RuleTable table(allOps().size());
  for (const Op op : allOps())
    if (isComposite(op) && !opInfo(op).refs)
      table[static_cast<std::size_t>(op)] = {op, unread::results, throughExpansion};
  for (const auto family : {elementwiseRules, reductionRules, movementRules, indexingRules,
                            contractionRules, networkRules, controlRules})
    for (const Rule &rule : family())
      table[static_cast<std::size_t>(rule.op)] = rule;
  return table;
}

} // namespace

const Rule *findRule(Op op) {
  static const RuleTable table = makeRuleTable();
  const std::optional<Rule> &rule = table[static_cast<std::size_t>(op)];
  return rule ? &*rule : nullptr;
}

} // namespace gradfuse::autodiff

namespace gradfuse {

GradientSupport gradientSupport(Op op) {
  const autodiff::Rule *rule = autodiff::findRule(op);
  if (!rule)
    return GradientSupport::NoRuleYet;
  return rule->body ? GradientSupport::Rule : GradientSupport::NoGradient;
}

} // namespace gradfuse
