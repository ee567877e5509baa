// The two loss ops. Scores are [N,C,d...], labels [N,d...], and class weights [C].
#include "Common/Losses.h"
#include "Onnx/Ops/Families.h"

namespace gradfuse::onnx {
namespace {

Expr reducedLoss(const NodeView &node, Expr logProbabilities) {
  const std::optional<std::int64_t> ignored = node.hasAttribute("ignore_index")
                                                  ? std::optional(node.integer("ignore_index"))
                                                  : std::nullopt;
  return negativeLogLikelihood(logProbabilities, node.input(1),
                               node.has(2) ? node.input(2, 1) : Expr(), ignored)
      .reduced(node.choice("reduction", {"mean", "sum", "none"}));
}

Bindings importNegativeLogLikelihoodLoss(const NodeView &node) {
  const Expr input = node.input(0);
  return {cast(reducedLoss(node, widenHalf(input)), input.dtype())};
}

Bindings importSoftmaxCrossEntropyLoss(const NodeView &node) {
  const Expr scores = node.input(0);
  const Expr logProbabilities = logSoftmax(widenHalf(scores), 1);
  return {cast(reducedLoss(node, logProbabilities), scores.dtype()),
          cast(logProbabilities, scores.dtype())};
}

} // namespace

OpRows lossOps() {
  return {{"NegativeLogLikelihoodLoss", importNegativeLogLikelihoodLoss, Op::GatherD},
          {"SoftmaxCrossEntropyLoss", importSoftmaxCrossEntropyLoss, Op::GatherD}};
}

} // namespace gradfuse::onnx
