#include "Peephole.h"

#include "gradfuse/IR/Analysis.h"
#include "gradfuse/IR/Rewriter.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse {

ValueTable<bool> valuesWrittenInPlace(const Graph &graph) {
  ValueTable<bool> written(graph);
  for (const Alias &alias : graph.aliases)
    written[alias.value] = written[alias.origin] = true;
  for (const Node &node : llvm::reverse(graph.nodes())) {
    for (const Ref ref : node.refs())
      written[node.operands[ref.operand]] = true;
    // The write may be traced back through conversions of one operand.
    if (node.operands.size() == 1 && written[node.result()])
      written[node.operands[0]] = true;
  }
  return written;
}

void applyPeephole(Graph &graph, PeepholeRule rule) {
  transformBlocks(graph, [&](Graph &block) { applyPeephole(block, rule); });
  const ValueTable<bool> written = valuesWrittenInPlace(graph);
  const auto isPlain = [&](ValueId value) { return graph.type(value).layout == Layout{}; };
  const auto isFree = [&](ValueId value) { return isPlain(value) && !written[value]; };
  const auto offer = [&](Builder &build, const Node &node, llvm::ArrayRef<Expr> operands) {
    return rule(build, node, operands, graph.types(node.results()));
  };

  // Until the rule first builds or returns something, the graph can stand in for its own copy.
  Builder trial(graph);
  const std::size_t count = graph.nodes().size();
  bool hasFired = false;
  rewriteWhere(
      graph,
      [&](const Node &node) {
        if (!llvm::all_of(node.operands, isPlain) || !llvm::all_of(node.results(), isFree) ||
            hasEffect(node))
          return false;
        hasFired = hasFired || !offer(trial, node, trial.exprs(node.operands)).empty() ||
                   graph.nodes().size() > count;
        return hasFired;
      },
      [&](Rewriter &rewriter, const Node &node) {
        return offer(rewriter.builder(), node, rewriter[node.operands]);
      },
      DeadNodes::Keep);
}

Exprs operandsOf(Expr x, Op op) {
  const Graph &graph = x.builder().graph();
  const Node *node = graph.producer(x, op);
  const auto isPlain = [&](ValueId value) { return graph.type(value).layout == Layout{}; };
  return node && llvm::all_of(node->operands, isPlain) ? x.builder().exprs(node->operands)
                                                       : Exprs();
}

std::optional<double> uniformValue(Expr x) {
  const Literal *literal = x.builder().graph().constantOf(x);
  const bool isUniform = literal && (literal->isSplat() || literal->compacted().isSplat());
  return isUniform ? std::optional(literal->doubleAt(0)) : std::nullopt;
}

Expr beforeReshape(Expr x) {
  const Exprs source = operandsOf(x, Op::Reshape);
  return source.empty() ? x : source[0];
}

} // namespace gradfuse
