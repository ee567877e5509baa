// Ascend has no kernel for sparse labels, so the loss and its gradient come from one-hot labels and
// SoftmaxCrossEntropyWithLogits. The batch that they are divided by counts the labels other than
// -100. The CSE that follows leaves one kernel for both.
#include "Ascend.h"

#include "gradfuse/IR/Labels.h"
#include "gradfuse/IR/Math.h"

namespace gradfuse::target::ascend {
namespace {

struct DenseEntropy {
  DenseEntropy(Expr logits, Expr labels) : shape(logits.shape()), dtype(logits.dtype()) {
    Builder &build = logits.builder();
    // A sum over the rows can overflow float16.
    const DType wide = widenHalf(dtype);
    const std::int64_t rows = labels.type().elements(), classes = logits.dim(-1);
    // The kernel multiplies each logit by its label, so a class that is masked by -inf would give
    // NaN.
    constexpr double masked = -1e38;
    const Expr matrix = maximum(cast(reshape(logits, {rows, classes}), wide), masked);
    const Expr indices = cast(reshape(labels, {rows}), DType::Int32);
    const Expr on = build.scalar(wide, 1);
    const Expr off = build.scalar(wide, 0);
    // The device's kernel needs a 1 in every row, so an ignored row takes class 0 and is masked.
    const Expr oneHot = build.create(Op::OneHot, {maximum(indices, 0), on, off},
                                     {{attr::depth, classes}, {attr::axis, 1}});
    results = build.createAll({Op::SoftmaxCrossEntropyWithLogits, {{attr::oneHot, true}}},
                              {matrix, oneHot});
    counted = cast(notEqual(indices, ignoredLabel), wide);
    batch = reduceSum(counted, {0}, false);
  }

  Expr loss() const {
    return cast(reduceSum(where(greater(counted, 0), results[0], 0), {0}, false) / batch, dtype);
  }

  Expr gradient(Expr incoming) const {
    Expr perRow = reshape(cast(incoming, batch.dtype()), {1});
    if (const std::int64_t rows = results[0].dim(0); rows != 1)
      perRow = perRow.builder().create(Op::Tile, {perRow}, {{attr::multiples, {rows}}});
    // If every label is ignored, the gradient is zero.
    const Expr share = perRow / maximum(batch, 1) * counted;
    const Expr column = share.builder().create(Op::ExpandDims, {share}, {{attr::axis, 1}});
    return reshape(cast(results[1] * column, dtype), shape);
  }

  Shape shape;
  DType dtype;
  Exprs results;
  /// For each row 1, or 0 if its label is ignored; and the sum of these.
  Expr counted, batch;
};

/// For a product of the sparse gradient and a scalar, the position of the former.
std::optional<std::size_t> scaledGradientIn(const Graph &graph, const Node &node) {
  if (node.op != Op::Mul)
    return std::nullopt;
  for (std::size_t index = 0; index < 2; ++index) {
    const ValueId operand = node.operands[index];
    const Node *entropy = graph.producer(operand, Op::SparseSoftmaxCrossEntropyWithLogits);
    if (entropy != nullptr && entropy->attrs.get(attr::isGrad) &&
        graph.type(node.operands[1 - index]).elements() == 1 &&
        graph.type(operand) == graph.type(node.result()))
      return index;
  }
  return std::nullopt;
}

} // namespace

void densifyCrossEntropy(Graph &graph, const TargetContext & /*context*/) {
  rewriteWhere(
      graph,
      [&](const Node &node) {
        return node.op == Op::SparseSoftmaxCrossEntropyWithLogits || scaledGradientIn(graph, node);
      },
      [&](Rewriter &rewriter, const Node &node) -> Exprs {
        const std::optional<std::size_t> index = scaledGradientIn(graph, node);
        const Node &sparse = index ? *graph.producer(node.operands[*index]) : node;
        const DenseEntropy dense(rewriter[sparse.operands[0]], rewriter[sparse.operands[1]]);
        if (!sparse.attrs.get(attr::isGrad))
          return {dense.loss()};
        return {dense.gradient(index ? rewriter[node.operands[1 - *index]]
                                     : rewriter.builder().splat(dense.batch.dtype(), {1}, 1))};
      });
}

} // namespace gradfuse::target::ascend
