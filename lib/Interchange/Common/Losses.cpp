#include "Common/Losses.h"

namespace gradfuse::importing {

Expr reduced(Expr losses, std::string_view reduction) {
  const Ints all = axisRange(0, losses.rank());
  if (reduction == "batchmean")
    return reduceSum(losses, all, false) / (all.empty() ? 1 : losses.dim(0));
  if (reduction == "none")
    return losses;
  return reduce(reduction == "sum" ? Op::ReduceSum : Op::ReduceMean, losses, all, false);
}

Expr ClassLosses::reduced(std::string_view reduction) const {
  return reduction == "mean"
             ? importing::reduced(losses, "sum") / importing::reduced(weights, "sum")
             : importing::reduced(losses, reduction);
}

ClassLosses negativeLogLikelihood(Expr logProbabilities, Expr labels, Expr classWeights,
                                  std::optional<std::int64_t> ignored) {
  labels = cast(labels, DType::Int64);
  Shape rows = logProbabilities.shape();
  const std::int64_t classes = logProbabilities.dim(1);
  rows.erase(rows.begin() + 1);
  if (labels.shape() != rows)
    fail("the labels must have the shape {}, not {}", toString(rows), toString(labels.shape()));
  Expr counted;
  if (ignored) {
    counted = notEqual(labels,
                       labels.builder().constant(Literal::ofIntegers(DType::Int64, {}, *ignored)));
    labels = where(counted, labels, 0);
  }
  const auto ifCounted = [&](Expr x) { return counted ? where(counted, x, 0) : x; };
  const Expr losses =
      ifCounted(-squeeze(gatherElements(logProbabilities, unsqueeze(labels, 1), 1), 1));
  if (!classWeights)
    return {losses, ifCounted(fullLike(losses, 1)), counted};
  if (classWeights.shape() != Shape{classes})
    fail("there are {} classes, but {} weights", classes, classWeights.type().elements());
  const Expr weights = gather(cast(classWeights, losses.dtype()), labels, 0);
  return {losses * weights, ifCounted(weights), counted};
}

Expr binaryEntropyOfLogits(Expr x, Expr target, Expr positiveWeight) {
  const Expr positive = positiveWeight ? target * positiveWeight : target;
  return positive * unary(Op::Softplus, -x) + (1 - target) * unary(Op::Softplus, x);
}

Expr smoothL1(Expr difference, double beta) {
  const Expr distance = abs(difference);
  if (beta == 0)
    return distance;
  return where(less(distance, beta), difference * difference / (2 * beta), distance - beta / 2);
}

Expr multiMargin(Expr x, Expr labels, Expr classWeights, double margin, std::int64_t power) {
  labels = unsqueeze(labels, -1);
  const Expr gaps = unary(Op::ReLU, x - gatherElements(x, labels, 1) + margin);
  Expr terms =
      where(equal(iota(x.builder(), x.dim(1)), labels), 0, power == 1 ? gaps : gaps * gaps);
  if (classWeights)
    terms = terms * gather(classWeights, labels, 0);
  return reduceMean(terms, {1}, false);
}

std::pair<Expr, Expr> multilabelMargin(Expr x, Expr given) {
  const std::int64_t axis = x.rank() - 1;
  const Expr ended = cumulativeSum(cast(less(given, 0), DType::Int32), axis);
  const Expr counted = equal(ended, 0), labels = where(counted, given, 0);
  const Expr isLabel = greater(scatterElements(fullLike(ended, 0), labels,
                                               cast(counted, DType::Int32), axis, ScatterMode::Add),
                               0);
  // Over each label, then each class.
  const Expr gaps =
      unary(Op::ReLU, unsqueeze(x, -2) - unsqueeze(gatherElements(x, labels, axis), -1) + 1);
  const Expr terms =
      where(logicalAnd(unsqueeze(counted, -1), logicalNot(unsqueeze(isLabel, -2))), gaps, 0);
  const Expr losses = reduceSum(terms, {axis, axis + 1}, false) / x.dim(axis);
  return {losses, isLabel};
}

} // namespace gradfuse::importing
