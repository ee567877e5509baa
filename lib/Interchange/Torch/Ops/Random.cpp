// Dropout and other random ops. They draw gradfuse's numbers, not PyTorch's.
#include "Torch/Importers.h"

#include "Common/Layers.h"
#include "Common/Random.h"
#include <cmath>

namespace gradfuse::torch {
namespace {

DType drawnType(const Call &call) {
  return isFloat(call.workingType()) ? call.workingType() : DType::Float32;
}

Expr uniform(const Call &call, const Shape &shape) {
  return uniformDraws(call.builder(), shape, drawnType(call));
}

Results importDropout(const Call &call) {
  const Expr x = call.self();
  const double keep = 1 - call.real("p");
  if (!call.flag("train", true) || keep == 1)
    return {x, call.builder().splat(DType::Bool, x.shape(), 1)};
  return dropOut(x, keep, call.op() == "feature_dropout" ? 2 : maxRank);
}

/// Keeps the mean and the variance of what SELU gives.
Results importAlphaDropout(const Call &call) {
  constexpr double saturation = 1.7580993408473766;
  const double drop = call.real("p");
  if (!call.flag("train") || drop == 0)
    return call.self();
  const Expr x = call.input();
  Shape shape = x.shape();
  if (call.op() == "feature_alpha_dropout" && x.rank() > 2)
    std::fill(shape.begin() + 2, shape.end(), 1);
  const Coins coins(call.builder(), shape, 1 - drop);
  const double scale =
      drop == 1 ? 0 : 1 / std::sqrt((saturation * saturation * drop + 1) * (1 - drop));
  return where(coins.areOff, x, (where(coins.isHeads, x, -saturation) + saturation * drop) * scale);
}

Results importBernoulli(const Call &call) {
  const Shape shape = call.result().shape;
  if (call.isTensor("p") || (!call.has("p") && call.overload() != "float")) {
    const Expr draws = uniformDraws(call.builder(), shape, widenHalf(drawnType(call)));
    return less(draws, cast(call.has("p") ? call.tensor("p") : call.self(), draws.dtype()));
  }
  // Stochastic depth divides these by their chance. So that chance turns it off in evaluation.
  call.ignore({0});
  const double chance = call.real("p", 0.5);
  const Coins coins(call.builder(), shape, chance);
  return where(coins.areOff, chance, cast(coins.isHeads, drawnType(call)));
}

Results importRandomRelu(const Call &call) {
  call.ignore({"noise"});
  const Expr x = call.input();
  const double lower = call.real("lower", 1.0 / 8), upper = call.real("upper", 1.0 / 3);
  Expr slope = call.builder().scalar(x.dtype(), (lower + upper) / 2);
  if (call.flag("training"))
    slope = where(isEvaluating(call.builder()), slope,
                  uniform(call, x.shape()) * (upper - lower) + lower);
  const Expr factor = where(greater(x, 0), 1, slope);
  return {x * factor, factor};
}

Results importUniformDraw(const Call &call) {
  call.ignore({0});
  const double from = call.real("from", 0);
  return uniform(call, call.result().shape) * (call.real("to", 1) - from) + from;
}

Results importNormal(const Call &call) {
  call.ignore({0, "size"});
  Expr draws = normalDraws(call.builder(), call.result().shape, drawnType(call));
  if (call.has("std"))
    draws = draws * call.input("std");
  return detached(call.has("mean") ? draws + call.input("mean") : draws);
}

Results importExponential(const Call &call) {
  call.ignore({0});
  // Half a step keeps the result above zero, of which Gumbel's trick takes the log.
  return -unary(Op::Log1p, -maximum(uniform(call, call.result().shape), 0x1p-25)) /
         call.real("lambd", 1);
}

Results importRandomInteger(const Call &call) {
  call.ignore({0, "size"});
  const double low = call.real("low", 0), count = call.real("high") - low;
  if (!(count >= 1 && count <= 0x1p20))
    fail("it draws from {} integers, and from 1 to 1,048,576 are supported", count);
  return cast(uniform(call, call.result().shape) * count, DType::Int64) + low;
}

Results importPermutation(const Call &call) {
  const std::int64_t count = call.integer(0);
  return call.builder().createAll({Op::TopK, {{attr::k, count}, {attr::axis, 0}}},
                                  {uniform(call, {count})})[1];
}

} // namespace

OpRows randomOps() {
  return {
      {"dropout feature_dropout", importDropout, Op::Dropout, Sharing::IfPossible},
      {"native_dropout", importDropout, Op::Dropout},
      {"alpha_dropout feature_alpha_dropout", importAlphaDropout, Op::Dropout, Sharing::IfPossible},
      {"bernoulli", importBernoulli, Op::Dropout},
      {"rrelu rrelu_with_noise rrelu_with_noise_functional", importRandomRelu, Op::RandomUniform},
      {"rand rand_like uniform", importUniformDraw, Op::RandomUniform},
      {"randn randn_like normal normal_functional", importNormal, Op::RandomUniform},
      {"exponential", importExponential, Op::RandomUniform},
      {"randint randint_like", importRandomInteger, Op::RandomUniform},
      {"randperm", importPermutation, Op::RandomUniform},
  };
}

} // namespace gradfuse::torch
