// The losses that are ops of their own. MindSpore builds the others from arithmetic.
#include "MindIR/Importers.h"
#include "gradfuse/IR/Labels.h"

namespace gradfuse::mindir {
namespace {

std::string_view reductionOf(const Call &call, std::size_t index, std::string_view otherwise) {
  return call.setting(index, "reduction").choice({"sum", "mean", "none", "batchmean"}, otherwise);
}

Expr reduced(Expr losses, std::string_view reduction) {
  const Ints all = axisRange(0, losses.rank());
  if (reduction == "batchmean")
    return reduceSum(losses, all, false) / (all.empty() ? 1 : losses.dim(0));
  if (reduction == "none")
    return losses;
  return reduce(reduction == "sum" ? Op::ReduceSum : Op::ReduceMean, losses, all, false);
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
  const Expr positive = call.has(3) ? target * call.tensor(3, x.dtype()) : target;
  const Expr losses = positive * unary(Op::Softplus, -x) + (1 - target) * unary(Op::Softplus, x);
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
  const Expr x = call.tensorOfRank(0, 2), given = call.tensor(1, DType::Int64);
  const Expr counted = notEqual(given, call.setting(4, "ignore_index").real(ignoredLabel));
  const Expr labels = where(counted, given, 0);
  const Expr weights = where(counted, gather(call.tensor(2, x.dtype()), labels, 0), 0);
  const Expr picked = squeeze(gatherElements(x, unsqueeze(labels, 1), 1), 1);
  const Expr losses = where(counted, -picked, 0) * weights, total = reduced(weights, "sum");
  const std::string_view reduction = reductionOf(call, 3, "mean");
  return Value::tuple(
      {reduction == "mean" ? reduced(losses, "sum") / total : reduced(losses, reduction), total});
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
  const double beta = call.setting(2, "beta").real(1);
  const Expr distance = abs(x - target);
  const Expr losses = beta == 0 ? distance
                                : where(less(distance, beta), distance * distance / (2 * beta),
                                        distance - beta / 2);
  return reduced(losses, reductionOf(call, 3, "none"));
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
  const Expr x = call.tensorOfRank(0, 2, 2), labels = unsqueeze(call.tensor(1, DType::Int64), -1);
  const Expr gaps =
      unary(Op::ReLU, x - gatherElements(x, labels, 1) + call.attribute("margin").real(1));
  Expr terms = where(equal(iota(call.builder(), x.dim(1)), labels), 0,
                     call.attribute("p").integer(1) == 1 ? gaps : gaps * gaps);
  if (call.has(2))
    terms = terms * gather(call.tensor(2, x.dtype()), labels, 0);
  return reduced(reduceMean(terms, {1}, false), reductionOf(call, SIZE_MAX, "mean"));
}

/// The labels of a row end at its first negative one. It gives a mask of them too.
Value importMultilabelMargin(const Call &call) {
  const Expr x = call.tensorOfRank(0, 1, 2), given = call.tensor(1, DType::Int64);
  const std::int64_t axis = x.rank() - 1;
  const Expr ended =
      call.builder().create(Op::CumSum, {cast(less(given, 0), DType::Int32)}, {{attr::axis, axis}});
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
