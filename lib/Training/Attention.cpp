#include "gradfuse/Training/Training.h"

#include "gradfuse/IR/Analysis.h"
#include "gradfuse/IR/Rewriter.h"

namespace gradfuse {

void expandAttention(Graph &graph) {
  const auto attends = [](const Node &node) { return isAttention(node.op); };
  if (!anyNode(graph, attends))
    return;
  transformBlocks(graph, expandAttention);
  rewriteWhere(
      graph, attends,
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
