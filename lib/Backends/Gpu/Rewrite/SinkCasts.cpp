#include "Rewrite/Rewrites.h"

#include "gradfuse/IR/Analysis.h"
#include "gradfuse/IR/Math.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::cuda {
namespace {

bool onlyPicks(const Node &node) {
  constexpr std::array ops{Op::Reshape,      Op::Transpose, Op::Split,
                           Op::StridedSlice, Op::Concat,    Op::MaxPool};
  return llvm::is_contained(ops, node.op);
}

/// The 16-bit float that `value` was widened from, or nothing.
Expr halfBehind(Expr value) {
  const Node *widening = value.builder().graph().producer(value, Op::Cast);
  const Expr source = widening != nullptr ? value.builder()(widening->operands[0]) : Expr();
  return source && isHalf(source.dtype()) && value.dtype() == DType::Float32 ? source : Expr();
}

} // namespace

void sinkCasts(Graph &graph, const target::TargetContext &context) {
  if (context.options.precision == Precision::Fp32)
    return;
  const Uses uses(graph);
  // What is written in place must keep its buffer.
  const auto isPlain = [&](ValueId value) {
    return graph.type(value).layout.isDefault() && !uses.escapes(value) &&
           llvm::all_of(uses.users(value),
                        [&](NodeId user) { return graph.node(user).refs().empty(); });
  };
  rewriteWhere(
      graph,
      [&](const Node &node) {
        return (onlyPicks(node) || node.op == Op::Cast) && llvm::all_of(node.results(), isPlain);
      },
      [&](Rewriter &rewriter, const Node &node) -> Exprs {
        Exprs halves;
        for (const Expr operand : rewriter[node.operands]) {
          halves.push_back(halfBehind(operand));
          if (!halves.back() || halves.back().dtype() != halves.front().dtype())
            return {};
        }
        if (node.op == Op::Cast)
          return graph.type(node.result()) == halves.front().type() ? halves : Exprs();
        Exprs results = rewriter.builder().createAll(node, idsOf(halves));
        for (Expr &result : results)
          result = cast(result, DType::Float32);
        return results;
      });
  // Selection has moved some of the same halves already. Each reader keeps its own Cast, or fusion
  // would store the wide value.
  mergeEqualNodes(graph, onlyPicks);
  removeDeadNodes(graph);
}

} // namespace gradfuse::cuda
