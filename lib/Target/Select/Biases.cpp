#include "gradfuse/Target/Passes.h"

#include "gradfuse/IR/Analysis.h"
#include "gradfuse/IR/Math.h"
#include "gradfuse/Target/Converter.h"
#include "gradfuse/Target/FormatRules.h"

namespace gradfuse::target {
namespace {

/// For the sum of a matrix product and a row of biases, the position of the product.
std::optional<std::size_t> biasedProductIn(const Graph &graph, const Uses &uses, const Node &node) {
  if (node.op != Op::Add && (node.op != Op::BiasAdd || graph.type(node.result()).rank() != 2))
    return std::nullopt;
  const Type &sum = graph.type(node.result());
  for (std::size_t index = 0; index < 2; ++index) {
    const Node *product = graph.producer(node.operands[index]);
    const Type &bias = graph.type(node.operands[1 - index]);
    if (product != nullptr && isMatrixProduct(product->op) && product->operands.size() == 2 &&
        uses.hasOneUse(product->result()) && graph.type(product->result()) == sum &&
        bias.rank() > 0 && bias.dim(-1) == sum.dim(-1) && bias.elements() == sum.dim(-1) &&
        (sum.elements() > bias.elements() || bias.rank() == 1))
      return index;
  }
  return std::nullopt;
}

} // namespace

void foldBiasesIntoProducts(Graph &graph, llvm::function_ref<bool(const Node &)> wants) {
  const Uses uses(graph);
  rewriteWhere(
      graph, [&](const Node &node) { return biasedProductIn(graph, uses, node) && wants(node); },
      [&](Rewriter &rewriter, const Node &node) {
        const std::size_t index = *biasedProductIn(graph, uses, node);
        const Node &product = *graph.producer(node.operands[index]);
        Exprs operands = rewriter[product.operands];
        operands.push_back(
            reshapeFolded(rewriter[node.operands[1 - index]], {graph.type(node.result()).dim(-1)}));
        return rewriter.at(product).createAll(product, idsOf(operands));
      });
}

} // namespace gradfuse::target
