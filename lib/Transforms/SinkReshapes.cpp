#include "gradfuse/Transforms/Transforms.h"

#include "Peephole.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse {

/// Whether the op treats each row, the run along the last axis, on its own and as every other.
static bool worksRowByRow(const Node &node, std::int64_t rank) {
  if (node.op == Op::LayerNorm || node.op == Op::Softmax || node.op == Op::LogSoftmax)
    return node.attrs.get(attr::axis) == rank - 1;
  return opInfo(node.op).kind == OpKind::Elementwise;
}

static Exprs sinkPastNode(Builder &build, const Node &node, llvm::ArrayRef<Expr> operands,
                          llvm::ArrayRef<Type> results) {
  const Type &whole = results[0];
  if (whole.rank() < 3 || whole.elements() == 0 || !worksRowByRow(node, whole.rank()))
    return {};
  const std::int64_t columns = whole.shape.back();
  const Shape matrix{whole.elements() / columns, columns};
  const auto wasMatrix = [&](Expr x) {
    return x.shape() == whole.shape && beforeReshape(x).shape() == matrix;
  };
  const auto fits = [&](Expr x) {
    return x.shape() == whole.shape || x.rank() == 0 || x.type().elements() == x.dim(-1);
  };
  if (llvm::none_of(operands, wasMatrix) || !llvm::all_of(operands, fits))
    return {};

  Values flattened;
  for (const Expr x : operands) {
    if (x.shape() == whole.shape)
      flattened.push_back(reshape(beforeReshape(x), matrix));
    else
      flattened.push_back(x.rank() > 2 ? reshape(x, {x.dim(-1)}) : x);
  }
  Operation operation = node;
  if (operation.attrs.has(attr::axis))
    operation.attrs.set({attr::axis, 1});
  Exprs restored = build.createAll(std::move(operation), flattened);
  for (std::size_t index = 0; index < restored.size(); ++index)
    restored[index] = reshape(restored[index], results[index].shape);
  return restored;
}

void sinkReshapes(Graph &graph) { applyPeephole(graph, sinkPastNode); }

} // namespace gradfuse
