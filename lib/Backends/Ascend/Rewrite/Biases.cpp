// Folds biases into matrix products, and makes a BiasAddGrad of each bias's gradient, so that
// neither needs a kernel in the default format.
#include "Ascend.h"
#include "gradfuse/Target/FormatRules.h"

#include "gradfuse/IR/Math.h"

namespace gradfuse::target::ascend {
namespace {

/// A sum over the rows of a matrix that a product reads too, as a bias's gradient is.
bool isBiasGradient(const Graph &graph, const ValueTable<bool> &inProduct, const Node &node) {
  return node.op == Op::ReduceSum && inProduct[node.operands[0]] &&
         isFloat(graph.type(node.result()).dtype) && node.attrs.get(attr::axes) == Ints{0};
}

} // namespace

void foldBiases(Graph &graph, const TargetContext & /*context*/) {
  ValueTable<bool> inProduct(graph);
  for (const Node &node : graph.nodes())
    if (node.op == Op::MatMul)
      inProduct[node.operands[0]] = inProduct[node.operands[1]] = true;
  rewriteWhere(
      graph, [&](const Node &node) { return isBiasGradient(graph, inProduct, node); },
      [&](Rewriter &rewriter, const Node &node) -> Exprs {
        return {reshape(unary(Op::BiasAddGrad, rewriter[node.operands[0]]),
                        graph.type(node.result()).shape)};
      });
  foldBiasesIntoProducts(graph, [](const Node &) { return true; });
}

} // namespace gradfuse::target::ascend
