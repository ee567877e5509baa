#include "gradfuse/Training/Training.h"

#include "gradfuse/IR/Analysis.h"
#include "gradfuse/IR/Rewriter.h"

namespace gradfuse {

void expandAttention(Graph &graph) {
  if (!holdsOp(graph, Op::Attention))
    return;
  transformBlocks(graph, expandAttention);
  rewriteWhere(
      graph, [](const Node &node) { return node.op == Op::Attention; },
      [&](Rewriter &rewriter, const Node &node) {
        const Region expansion = rewriter.builder().region(
            graph.types(node.operands), [&](Builder &build, llvm::ArrayRef<Expr> operands) {
              return opInfo(node.op).expand(build, node.attrs, operands);
            });
        return rewriter.builder().inlineGraph(*expansion, idsOf(rewriter[node.operands]));
      },
      DeadNodes::Keep);
}

} // namespace gradfuse
