// The losses that are ops of their own. MindSpore builds the others from arithmetic.
#include "Common/Losses.h"
#include "MindIR/Importers.h"
#include "gradfuse/IR/Labels.h"

namespace gradfuse::mindir {
namespace {

std::string_view reductionOf(const Call &call, std::size_t index, std::string_view otherwise) {
  return call.setting(index, "reduction").choice({"sum", "mean", "none", "batchmean"}, otherwise);
}

Value importSparseCrossEntropy(const Call &call) {
  return call.builder().create(call.mainOp(), {call.floats(0), call.tensor(1)},
                               {{attr::isGrad, call.attribute("is_grad").flag()}});
}

/// Input 1 of a loss in which MindSpore gives it no gradient.
Expr fixedLabels(const Call &call, DType dtype) {
  return unary(Op::StopGradient, call.tensor(1, dtype));
}

Value importCrossEntropy(const Call &call) {
  const Expr logits = call.floats(0), labels = fixedLabels(call, logits.dtype());
  const Exprs results = call.builder().createAll({call.mainOp()}, {logits, labels});
  return results.size() == 1 ? results.front() : Value::tuple(results);
}

Value importBceWithLogits(const Call &call) {
  const Expr x = call.floats(0), target = call.tensor(1, x.dtype());
  const Expr losses = binaryEntropyOfLogits(x, target, call.optionalTensor(3, x.dtype()));
  return reduced(call.has(2) ? losses * call.tensor(2, x.dtype()) : losses,
                 reductionOf(call, 4, "mean"));
}

Value importBce(const Call &call) {
  constexpr double epsilon = 1e-12;
  const Expr x = widenHalf(call.floats(0)), target = call.tensor(1, x.dtype());
  const Expr losses = -(target * log(x + epsilon) + (1 - target) * log(1 - x + epsilon));
  return reduced(call.has(2) ? losses * call.tensor(2, x.dtype()) : losses,
                 reductionOf(call, 3, "mean"));
}

/// Gives the loss and the sum of the weights.
Value importNllLoss(const Call &call) {
  const bool hasBatch = call.tensorOfRank(0, 1).rank() > 1;
  const Expr x = hasBatch ? call.tensor(0) : unsqueeze(call.tensor(0), 0);
  const ClassLosses losses = negativeLogLikelihood(
      x, hasBatch ? call.tensor(1) : reshape(call.tensor(1), {1}), call.tensor(2, x.dtype()),
      call.setting(4, "ignore_index").integer(ignoredLabel));
  return Value::tuple(
      {losses.reduced(reductionOf(call, 3, "mean")), reduced(losses.weights, "sum")});
}

Value importKlDivergence(const Call &call) {
  const Expr x = call.floats(0);
  const Expr target =
      call.op() == "KLDivLoss" ? fixedLabels(call, x.dtype()) : call.tensor(1, x.dtype());
  const Expr losses =
      call.setting(3, "log_target").flag()
          ? exp(target) * (target - x)
          : where(greater(target, 0), target * (log(where(greater(target, 0), target, 1)) - x), 0);
  return reduced(losses, reductionOf(call, 2, "mean"));
}

Value importSmoothL1(const Call &call) {
  const auto [x, target] = call.promoted();
  return reduced(smoothL1(x - target, call.setting(2, "beta").real(1)),
                 reductionOf(call, 3, "none"));
}

Value importDistanceLoss(const Call &call) {
  const auto [x, target] = call.promoted();
  return reduced(unary(call.mainOp(), x - target), reductionOf(call, 2, "mean"));
}

Value importSoftMargin(const Call &call) {
  const auto [x, target] = call.promoted();
  return reduced(unary(Op::Softplus, -(x * target)), reductionOf(call, 2, "mean"));
}

Value importMultiMargin(const Call &call) {
  const Expr x = call.tensorOfRank(0, 2, 2);
  return reduced(multiMargin(x, call.tensor(1, DType::Int64), call.optionalTensor(2, x.dtype()),
                             call.attribute("margin").real(1), call.attribute("p").integer(1)),
                 reductionOf(call, SIZE_MAX, "mean"));
}

Value importMultilabelMargin(const Call &call) {
  const auto [losses, isLabel] =
      multilabelMargin(call.tensorOfRank(0, 1, 2), call.tensor(1, DType::Int64));
  return Value::tuple(
      {reduced(losses, reductionOf(call, SIZE_MAX, "mean")), cast(isLabel, DType::Int32)});
}

/// (anchor, positive, negative, margin).
Value importTripletMargin(const Call &call) {
  const DType dtype = widenHalf(call.floats(0)).dtype();
  const auto distance = [&](std::size_t from, std::size_t to) {
    const Expr difference =
        call.tensor(from, dtype) - call.tensor(to, dtype) + call.attribute("eps").real(1e-6);
    return norm(difference, call.attribute("p").real(2), {normalizeAxis(1, difference.rank())},
                false);
  };
  const Expr apart =
      call.attribute("swap").flag() ? minimum(distance(0, 2), distance(1, 2)) : distance(0, 2);
  return reduced(unary(Op::ReLU, distance(0, 1) - apart + call.tensor(3, dtype)),
                 reductionOf(call, SIZE_MAX, "mean"));
}

} // namespace

OpRows lossOps() {
  return {
      {"SparseSoftmaxCrossEntropyWithLogits", importSparseCrossEntropy,
       Op::SparseSoftmaxCrossEntropyWithLogits},
      {"SoftmaxCrossEntropyWithLogits", importCrossEntropy, Op::SoftmaxCrossEntropyWithLogits},
      {"SigmoidCrossEntropyWithLogits", importCrossEntropy, Op::SigmoidCrossEntropyWithLogits},
      {"BCEWithLogitsLoss", importBceWithLogits, Op::Softplus},
      {"BinaryCrossEntropy", importBce, Op::Log},
      {"NLLLoss NLLLoss2d", importNllLoss, Op::GatherD},
      {"KLDivLoss KLDiv", importKlDivergence, Op::Log},
      {"SmoothL1Loss", importSmoothL1, Op::Select},
      {"MSELossExt", importDistanceLoss, Op::Square},
      {"L1LossExt", importDistanceLoss, Op::Abs},
      {"SoftMarginLoss", importSoftMargin, Op::Softplus},
      {"L2Loss",
       [](const Call &call) -> Value {
         return reduced(absolutePower(call.floats(0), 2), "sum") / 2;
       },
       Op::Square},
      {"MultiMarginLoss", importMultiMargin, Op::ReLU},
      {"MultilabelMarginLoss", importMultilabelMargin, Op::ReLU},
      {"TripletMarginLoss", importTripletMargin, Op::ReLU},
  };
}

} // namespace gradfuse::mindir
