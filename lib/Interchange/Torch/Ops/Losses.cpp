// The losses of torch.nn.
#include "Torch/Importers.h"

#include "Common/Losses.h"
#include "Torch/Ops/Shared.h"
#include "gradfuse/IR/Labels.h"
#include <cmath>
#include <numbers>

namespace gradfuse::torch {
namespace {

std::string_view reductionOf(const Call &call) {
  return std::array{"none", "mean", "sum"}[wrapIndex(call.integer("reduction", 1), 3)];
}

template <Expr (*Losses)(const Call &)> Results importLoss(const Call &call) {
  return reduced(Losses(call), reductionOf(call));
}

Expr weighted(const Call &call, Expr losses) {
  return call.has("weight") ? losses * call.input("weight") : losses;
}
Expr errorOf(const Call &call) { return call.input(0) - call.input(1); }
Expr hinge(const Call &call, Expr x) { return clampAt(call, Op::Maximum, x, 0); }

Expr squaredError(const Call &call) { return unary(Op::Square, errorOf(call)); }
Expr absoluteError(const Call &call) { return abs(errorOf(call)); }
Expr smoothError(const Call &call) { return smoothL1(errorOf(call), call.real("beta", 1)); }
Expr huberError(const Call &call) {
  return smoothL1(errorOf(call), call.real("delta", 1)) * call.real("delta", 1);
}
Expr softMargin(const Call &call) { return unary(Op::Softplus, -(call.input(0) * call.input(1))); }

Expr entropyOfLogits(const Call &call) {
  return weighted(
      call, binaryEntropyOfLogits(call.input(0), call.input(1), call.inWorkingType("pos_weight")));
}

/// PyTorch bounds the logs at -100, and the divisor of the gradient at 1e-12.
Expr entropyOfProbabilities(const Call &call) {
  const Expr x = call.input(0), fixed = detached(x), target = call.input(1);
  const Expr value = -(target * maximum(log(fixed), -100) +
                       (1 - target) * maximum(unary(Op::Log1p, -fixed), -100));
  return weighted(call, value + (x - fixed) * ((fixed - detached(target)) /
                                               maximum((1 - fixed) * fixed, 1e-12)));
}

Expr divergence(const Call &call) {
  const Expr x = call.input(0), target = call.input(1);
  return call.flag("log_target") ? exp(target) * (target - x)
                                 : target * (log(where(equal(target, 0), 1, target)) - x);
}

Expr poisson(const Call &call) {
  const Expr x = call.input(0), target = call.input(1);
  const double epsilon = call.real("eps");
  const Expr losses = call.flag("log_input") ? exp(x) - target * x : x - target * log(x + epsilon);
  const Expr large = maximum(target, 1);
  const Expr stirling = large * log(large) - large + log(large * (2 * std::numbers::pi)) * 0.5;
  return call.flag("full") ? losses + where(greater(target, 1), stirling, 0) : losses;
}

Expr marginRanking(const Call &call) {
  return hinge(call, call.real("margin", 0) - call.input(2) * errorOf(call));
}

Expr hingeEmbedding(const Call &call) {
  const Expr x = call.input(0), target = call.input(1);
  return where(notEqual(target, 1), hinge(call, call.real("margin", 1) - x), 0) +
         where(notEqual(target, -1), x, 0);
}

Expr cosineEmbedding(const Call &call) {
  const Expr a = call.input(0), b = call.input(1), target = call.input(2);
  const auto dot = [](Expr x, Expr y) { return reduceSum(x * y, {-1}, false); };
  const Expr cosine = dot(a, b) / sqrt((dot(a, a) + 1e-12) * (dot(b, b) + 1e-12));
  return where(equal(target, 1), 1 - cosine,
               where(equal(target, -1), hinge(call, cosine - call.real("margin", 0)), 0));
}

Expr triplet(const Call &call) {
  const auto distance = [&](int from, int to) {
    return vectorNorm(call.input(from) - call.input(to) + call.real("eps", 1e-6), call.real("p", 2),
                      {-1}, false);
  };
  const Expr apart = call.flag("swap") ? minimum(distance(0, 2), distance(1, 2)) : distance(0, 2);
  return hinge(call, distance(0, 1) - apart + call.real("margin", 1));
}

/// Scores of one sample get a batch axis.
Expr scoresOf(const Call &call) {
  return call.self().rank() == 1 ? unsqueeze(call.input(), 0) : call.input();
}

Expr marginOfClasses(const Call &call) {
  return multiMargin(scoresOf(call), withAxis(call.tensor(1)), call.inWorkingType("weight"),
                     call.real("margin", 1), call.integer("p", 1));
}

Expr marginOfLabels(const Call &call) {
  return multilabelMargin(call.input(), call.tensor(1)).first;
}

Results importClassLoss(const Call &call) {
  const Expr logs =
      call.op() == "cross_entropy_loss" ? logSoftmax(scoresOf(call), 1) : scoresOf(call);
  const Expr weights = call.inWorkingType("weight");
  const std::int64_t ignored = call.integer("ignore_index", ignoredLabel);
  const double smoothing = call.real("label_smoothing", 0),
               share = smoothing / static_cast<double>(logs.dim(1));
  const Expr weightedLogs = weights ? logs * alongAxis(weights, 1, logs.rank()) : logs;
  if (isFloat(call.tensor(1).dtype())) {
    const Expr target = smoothing == 0 ? call.input(1) : call.input(1) * (1 - smoothing) + share;
    return reduced(-reduceSum(weightedLogs * target, {1}, false), reductionOf(call));
  }
  ClassLosses losses = negativeLogLikelihood(logs, withAxis(call.tensor(1)), weights, ignored);
  if (smoothing != 0)
    losses.losses = losses.losses * (1 - smoothing) -
                    where(losses.isCounted, reduceSum(weightedLogs, {1}, false), 0) * share;
  return {losses.reduced(reductionOf(call)), reduced(losses.weights, "sum")};
}

} // namespace

OpRows lossOps() {
  return {
      {"mse_loss", importLoss<squaredError>, Op::Square},
      {"l1_loss", importLoss<absoluteError>, Op::Abs},
      {"smooth_l1_loss", importLoss<smoothError>, Op::Select},
      {"huber_loss", importLoss<huberError>, Op::Select},
      {"soft_margin_loss", importLoss<softMargin>, Op::Softplus},
      {"binary_cross_entropy", importLoss<entropyOfProbabilities>, Op::Log},
      {"binary_cross_entropy_with_logits", importLoss<entropyOfLogits>, Op::Softplus},
      {"kl_div", importLoss<divergence>, Op::Log},
      {"poisson_nll_loss", importLoss<poisson>, Op::Exp},
      {"margin_ranking_loss", importLoss<marginRanking>, Op::Select},
      {"hinge_embedding_loss", importLoss<hingeEmbedding>, Op::Select},
      {"cosine_embedding_loss", importLoss<cosineEmbedding>, Op::ReduceSum},
      {"triplet_margin_loss", importLoss<triplet>, Op::ReduceSum},
      {"multi_margin_loss", importLoss<marginOfClasses>, Op::ReLU},
      {"multilabel_margin_loss multilabel_margin_loss_forward", importLoss<marginOfLabels>,
       Op::ReLU},
      {"cross_entropy_loss", importClassLoss, Op::LogSoftmax},
      {"nll_loss nll_loss_nd nll_loss2d nll_loss_forward nll_loss2d_forward", importClassLoss,
       Op::GatherD},
  };
}

} // namespace gradfuse::torch
