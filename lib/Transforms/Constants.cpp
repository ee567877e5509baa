#include "gradfuse/Transforms/Transforms.h"

#include "Peephole.h"
#include "gradfuse/Eval/FoldBudget.h"
#include "gradfuse/Support/Error.h"

namespace gradfuse {

static Exprs foldNode(Builder &build, const Node &node, llvm::ArrayRef<Expr> operands,
                      FoldBudget &budget) {
  if (node.op == Op::Constant) {
    const Literal &value = node.attrs.get(attr::value);
    const Literal compact = value.compacted();
    return compact.isSplat() == value.isSplat() ? Exprs() : Exprs{build.constant(compact)};
  }
  if (node.op == Op::If) {
    const std::optional<double> condition = uniformValue(operands[0]);
    if (!condition)
      return {};
    return build.inlineGraph(*node.regions[*condition != 0 ? 0 : 1], idsOf(operands.drop_front()));
  }

  std::int64_t largest = 4096; // Anything smaller costs less than a launch.
  std::vector<Literal> literals;
  for (const Expr operand : operands) {
    const Literal *literal = build.graph().constantOf(operand);
    if (!literal)
      return {};
    literals.push_back(*literal);
    if (!literal->isSplat())
      largest = std::max(largest, literal->type().elements());
  }
  const auto folded = withContext([&] { return describe(node); },
                                  [&] { return budget.fold(node, literals, largest); });
  Exprs results;
  if (folded)
    for (const Literal &literal : *folded)
      results.push_back(build.constant(literal.compacted()));
  return results;
}

void propagateConstants(Graph &graph) {
  FoldBudget budget;
  applyPeephole(graph, [&](Builder &build, const Node &node, llvm::ArrayRef<Expr> operands,
                           llvm::ArrayRef<Type> /*results*/) {
    return foldNode(build, node, operands, budget);
  });
}

} // namespace gradfuse
