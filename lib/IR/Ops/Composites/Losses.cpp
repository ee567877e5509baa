// The cross entropies. All take logits.
#include "Composites.h"
#include "gradfuse/IR/Labels.h"

namespace gradfuse::composite {
namespace {

/// The loss of each row. A class of no weight adds nothing, even if its logit is -inf.
Expr rowEntropies(Expr logits, Expr weights) {
  const std::int64_t axis = logits.rank() - 1;
  return -sumOver(where(equal(weights, 0), 0, weights * logSoftmax(logits, axis)), {axis});
}

Types inferSparseEntropy(const Operation &operation, TypesRef operands) {
  const Type &logits = operands[0];
  requireFloat(logits);
  requireInteger(operands[1]);
  if (logits.rank() == 0 || logits.shape.back() == 0)
    fail("the logits must end in an axis of classes, but are {}", toString(logits));
  requireShape(operands[1], IntsRef(logits.shape).drop_back(), "the labels");
  return {operation.attrs.get(attr::isGrad) ? logits.plain() : Type{logits.dtype, {}}};
}

Exprs expandSparseEntropy(Builder &build, const Attrs &attrs, ExprsRef in) {
  const Expr logits = widenHalf(in[0]), labels = in[1];
  const DType dtype = logits.dtype();
  const std::int64_t axis = labels.rank();
  const Ints rows = axisRange(0, axis);
  const Expr oneHot =
      build.create(Op::OneHot, {labels, build.scalar(dtype, 1), build.scalar(dtype, 0)},
                   {{attr::depth, logits.dim(axis)}, {attr::axis, axis}});
  const Expr counted = cast(notEqual(cast(unsqueeze(labels, axis), dtype), ignoredLabel), dtype);
  const Expr count = sumOver(counted, rows);
  // If every label is ignored, the loss is NaN and its gradient zero, as in PyTorch.
  if (attrs.get(attr::isGrad))
    return {cast((softmax(logits, axis) - oneHot) * (counted / maximum(count, 1)), in[0].dtype())};
  return {reshape(cast(sumOver(rowEntropies(logits, oneHot), rows) / count, in[0].dtype()), {})};
}

Types inferDenseEntropy(const Operation & /*operation*/, TypesRef operands) {
  const Type &logits = operands[0];
  requireFloat(logits);
  requireSameDType(operands);
  requireRank(logits, 2, "the logits");
  requireShape(operands[1], logits.shape, "the labels");
  return {Type{logits.dtype, {logits.shape[0]}}, logits.plain()};
}

Exprs expandDenseEntropy(Builder & /*build*/, const Attrs & /*attrs*/, ExprsRef in) {
  const Expr logits = widenHalf(in[0]), labels = widenHalf(in[1]);
  const Expr loss = reshape(cast(rowEntropies(logits, labels), in[0].dtype()), {logits.dim(0)});
  return {loss, cast(softmax(logits, 1) * sumOver(labels, {1}) - labels, in[0].dtype())};
}

Exprs expandBinaryEntropy(Builder & /*build*/, const Attrs & /*attrs*/, ExprsRef in) {
  const Expr logits = widenHalf(in[0]), labels = widenHalf(in[1]);
  // In this order the large terms cancel exactly for a label of 1, and the small one survives.
  return {cast(maximum(logits, 0) - logits * labels + softplus(-abs(logits)), in[0].dtype())};
}

Exprs expandBinaryEntropyGrad(Builder & /*build*/, const Attrs & /*attrs*/, ExprsRef in) {
  return {cast((sigmoid(widenHalf(in[0])) - widenHalf(in[1])) * widenHalf(in[2]), in[0].dtype())};
}

} // namespace

OpRows lossOps() {
  // clang-format off
  return {
      {Op::SparseSoftmaxCrossEntropyWithLogits, OpKind::Other, 2, inferSparseEntropy,
       {&attr::isGrad}, expandSparseEntropy},
      {Op::SoftmaxCrossEntropyWithLogits, OpKind::Other, 2, inferDenseEntropy, {&attr::oneHot},
       expandDenseEntropy, 2},
      {Op::SigmoidCrossEntropyWithLogits, OpKind::Elementwise, 2, inferFloatBroadcast, {},
       expandBinaryEntropy},
      {Op::SigmoidCrossEntropyWithLogitsGrad, OpKind::Elementwise, 3, inferFloatBroadcast, {},
       expandBinaryEntropyGrad},
  };
  // clang-format on
}

} // namespace gradfuse::composite
