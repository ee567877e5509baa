// Formats other than the default are defined on rank 4. A reduction or broadcast of a feature map
// that keeps that rank can stay in the format of the convolutions around it.
#include "gradfuse/IR/Math.h"
#include "gradfuse/Target/Converter.h"
#include "gradfuse/Target/FormatRules.h"
#include "gradfuse/Target/Passes.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::target {
namespace {

bool dropsDimsOfFeatureMap(const Graph &graph, const Node &node) {
  if (node.op != Op::BiasAddGrad && opInfo(node.op).kind != OpKind::Reduction)
    return false;
  return graph.type(node.operands[0]).rank() == 4 && graph.type(node.result()).rank() < 4 &&
         (node.op == Op::BiasAddGrad || !llvm::is_contained(node.attrs.get(attr::axes), 1));
}

/// Whether the operand is as [C,1,1] beside [N,C,H,W].
bool lacksBatchDim(const Type &operand, const Type &result) {
  return result.rank() == 4 && operand.rank() == 3 && operand.dim(0) == result.dim(1);
}

Expr withChannelRank(const Graph &graph, const Node &node, Exprs operands) {
  Builder &build = operands[0].builder();
  const Type &result = graph.type(node.result());
  if (node.op == Op::BiasAddGrad)
    return reshape(reduceSum(operands[0], {0, 2, 3}, true), result.shape);
  if (opInfo(node.op).kind == OpKind::Reduction)
    return reshape(build.create(node.op, {operands[0]}, node.attrs.with({attr::keepDims, true})),
                   result.shape);
  for (Expr &operand : operands)
    if (lacksBatchDim(operand.type(), result))
      operand = reshapeFolded(operand, {1, operand.dim(0), operand.dim(1), operand.dim(2)});
  return build.create(node.op, idsOf(operands), node.attrs);
}

} // namespace

void keepChannelRank(Graph &graph, const TargetContext & /*context*/) {
  if (llvm::none_of(graph.nodes(), [](const Node &node) { return isConvolution(node.op); }))
    return;
  rewriteWhere(
      graph,
      [&](const Node &node) {
        if (opInfo(node.op).kind != OpKind::Elementwise)
          return dropsDimsOfFeatureMap(graph, node);
        return llvm::any_of(node.operands, [&](ValueId operand) {
          return lacksBatchDim(graph.type(operand), graph.type(node.result()));
        });
      },
      [&](Rewriter &rewriter, const Node &node) {
        return Exprs{withChannelRank(graph, node, rewriter[node.operands])};
      });
}

} // namespace gradfuse::target
