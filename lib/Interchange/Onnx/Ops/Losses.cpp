// The two loss ops. Scores are [N,C,d...], labels [N,d...], and class weights [C].
#include "Onnx/Ops/Families.h"

namespace gradfuse::onnx {
namespace {

/// An ignored label gives exactly zero, whatever its row holds.
Expr negativeLogLikelihood(const NodeView &node, Expr logProbabilities) {
  Expr labels = cast(node.input(1), DType::Int64);
  Shape rows = logProbabilities.shape();
  const std::int64_t classes = logProbabilities.dim(1);
  rows.erase(rows.begin() + 1);
  if (labels.shape() != rows)
    fail("the labels must have the shape {}, not {}", toString(rows), toString(labels.shape()));

  Builder &build = node.builder();
  Expr counted;
  if (node.hasAttribute("ignore_index")) {
    const Literal ignored = Literal::ofIntegers(DType::Int64, {}, node.integer("ignore_index"));
    counted = notEqual(labels, build.constant(ignored));
    labels = where(counted, labels, 0);
  }
  const auto ifCounted = [&](Expr x) { return counted ? where(counted, x, 0) : x; };
  const Expr picked =
      build.create(Op::GatherD, {logProbabilities, unsqueeze(labels, 1)}, {{attr::axis, 1}});
  Expr losses = ifCounted(-squeeze(picked, 1));
  Expr weights = fullLike(losses, 1);
  if (node.has(2)) {
    if (node.input(2, 1).dim(0) != classes)
      fail("there are {} classes, but {} weights", classes, node.input(2).dim(0));
    weights = gather(cast(node.input(2), losses.dtype()), labels, 0);
    losses = losses * weights;
  }

  const std::string_view reduction = node.choice("reduction", {"mean", "sum", "none"});
  if (reduction == "none")
    return losses;
  const Ints all = axisRange(0, losses.rank());
  const Expr total = reduceSum(losses, all, false);
  return reduction == "sum" ? total : total / reduceSum(ifCounted(weights), all, false);
}

Bindings importNegativeLogLikelihoodLoss(const NodeView &node) {
  const Expr input = node.input(0);
  return {cast(negativeLogLikelihood(node, widenHalf(input)), input.dtype())};
}

Bindings importSoftmaxCrossEntropyLoss(const NodeView &node) {
  const Expr scores = node.input(0);
  const Expr logProbabilities = logSoftmax(widenHalf(scores), 1);
  return {cast(negativeLogLikelihood(node, logProbabilities), scores.dtype()),
          cast(logProbabilities, scores.dtype())};
}

} // namespace

OpRows lossOps() {
  return {{"NegativeLogLikelihoodLoss", importNegativeLogLikelihoodLoss, Op::GatherD},
          {"SoftmaxCrossEntropyLoss", importSoftmaxCrossEntropyLoss, Op::GatherD}};
}

} // namespace gradfuse::onnx
