// Folds transposes and biases into matrix products, so that they need no kernel of their own in
// the default format.
#include "Ascend.h"
#include "gradfuse/Target/FormatRules.h"

#include "gradfuse/IR/Analysis.h"
#include "gradfuse/IR/Math.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::target::ascend {
namespace {

/// A sum over the rows of a matrix that a product reads too, as a bias's gradient is.
bool isBiasGradient(const Graph &graph, const ValueTable<bool> &inProduct, const Node &node) {
  return node.op == Op::ReduceSum && inProduct[node.operands[0]] &&
         isFloat(graph.type(node.result()).dtype) && node.attrs.get(attr::axes) == Ints{0};
}

bool transposesProduct(const Graph &graph, const Uses &uses, const Node &node) {
  const Node *product = node.op == Op::Transpose ? graph.producer(node.operands[0]) : nullptr;
  if (product == nullptr || !isMatrixProduct(product->op) || product->operands.size() != 2 ||
      !uses.hasOneUse(product->result()))
    return false;
  Ints lastTwoSwapped = axisRange(0, graph.type(node.result()).rank());
  std::reverse(lastTwoSwapped.end() - 2, lastTwoSwapped.end());
  return node.attrs.get(attr::perm) == lastTwoSwapped;
}

} // namespace

void swapProducts(Graph &graph, const TargetContext & /*context*/) {
  const Uses uses(graph);
  rewriteWhere(
      graph, [&](const Node &node) { return transposesProduct(graph, uses, node); },
      [&](Rewriter &rewriter, const Node &node) {
        const Node &product = *graph.producer(node.operands[0]);
        const Exprs operands = rewriter[product.operands];
        Attrs attrs = product.attrs;
        attrs.set({attr::transposeA, !product.attrs.get(attr::transposeB)});
        attrs.set({attr::transposeB, !product.attrs.get(attr::transposeA)});
        return Exprs{rewriter.at(product).create(product.op, {operands[1], operands[0]}, attrs)};
      });
}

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
