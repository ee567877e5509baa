#include "gradfuse/Transforms/Transforms.h"

#include "gradfuse/IR/Analysis.h"
#include "gradfuse/IR/Rewriter.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>

namespace gradfuse {

static bool transposesMatrices(const Node &node) {
  if (node.op != Op::Transpose || node.attrs.get(attr::perm).size() < 2)
    return false;
  Ints lastTwoSwapped = axisRange(0, std::ssize(node.attrs.get(attr::perm)));
  std::reverse(lastTwoSwapped.end() - 2, lastTwoSwapped.end());
  return node.attrs.get(attr::perm) == lastTwoSwapped;
}

void swapTransposedProducts(Graph &graph, llvm::ArrayRef<Op> products) {
  const Uses uses(graph);
  rewriteWhere(
      graph,
      [&](const Node &node) {
        const Node *product = transposesMatrices(node) ? graph.producer(node.operands[0]) : nullptr;
        return product != nullptr && llvm::is_contained(products, product->op) &&
               product->operands.size() == 2 && uses.hasOneUse(product->result());
      },
      [&](Rewriter &rewriter, const Node &node) -> Exprs {
        const Node &product = *graph.producer(node.operands[0]);
        const Exprs operands = rewriter[product.operands];
        Attrs attrs = product.attrs;
        attrs.set({attr::transposeA, !product.attrs.get(attr::transposeB)})
            .set({attr::transposeB, !product.attrs.get(attr::transposeA)});
        return {rewriter.at(product).create(product.op, {operands[1], operands[0]}, attrs)};
      });
}

} // namespace gradfuse
