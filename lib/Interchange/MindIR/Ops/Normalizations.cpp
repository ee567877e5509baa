// Normalizations, and those of their gradients that start from the saved statistics.
#include "Common/Normalizations.h"
#include "Common/Pooling.h"
#include "Common/Sliding.h"
#include "MindIR/Importers.h"

#include <array>

namespace gradfuse::mindir {
namespace {

/// Inputs 3 and 4 are never trained, whatever their names.
void markAsStatistic(const Call &call, Expr value) {
  Graph &graph = call.block().graph();
  if (graph.parameterOf(value))
    graph.parameter(graph.resultIndex(value)).trainable = false;
}

/// The weight that input `index` is. mint's op is given a Load, and overwrites the weight through
/// it.
std::optional<Variable> statisticAt(const Call &call, std::size_t index) {
  if (!call.has(index))
    return std::nullopt;
  if (const auto *variable = call.argument(index).as<Variable>())
    return *variable;
  const auto *loaded = call.argument(index).as<Expr>();
  const Parameter *parameter = loaded ? loaded->builder().graph().parameterOf(*loaded) : nullptr;
  if (call.op() == "BatchNormExt" && parameter && parameter->role == Role::Weight)
    return Variable{*loaded};
  return std::nullopt;
}

/// Gives y and the batch's statistics. In training it updates the running ones, as MindSpore does
/// on every run.
Exprs batchNorm(const Call &call, bool isTraining, double epsilon, double momentum) {
  const Expr x = call.tensorOfRank(0, 2);
  const DType dtype = widenHalf(x.dtype());
  const std::optional<Variable> mean = statisticAt(call, 3), variance = statisticAt(call, 4);
  const bool updates = isTraining && mean && variance;
  const std::array statistics{mean.value_or(Variable()), variance.value_or(Variable())};
  Exprs operands{x};
  for (std::size_t index = 1; index <= 4; ++index) {
    const double neutral = index == 1 || index == 4 ? 1 : 0;
    if (index >= 3 && call.has(index))
      markAsStatistic(call, call.tensor(index));
    if (index >= 3 && updates)
      operands.push_back(call.block().overwritable(statistics[index - 3]));
    else
      operands.push_back(call.has(index) ? call.tensor(index, dtype)
                                         : call.builder().splat(dtype, {x.dim(1)}, neutral));
  }
  const Attrs attrs{{attr::epsilon, epsilon},
                    {attr::momentum, momentum},
                    {attr::isTraining, isTraining},
                    {attr::updateStatistics, updates}};
  const Exprs results = call.builder().createAll({Op::BatchNorm, attrs}, idsOf(operands));
  for (std::size_t index = 3; updates && index <= 4; ++index)
    call.block().record(statistics[index - 3], results[index]);
  if (!isTraining)
    return {results[0], operands[3], operands[4]};
  return {results[0], results[1], results[2]};
}

Value importBatchNorm(const Call &call) {
  const Exprs results =
      batchNorm(call, call.setting(5, "is_training").flag(call.op() != "BatchNorm"),
                call.setting(6, "epsilon").real(1e-5), call.setting(7, "momentum").real(0.1));
  // What the other four hold depends on the device. BatchNormGrad is given the last two.
  return Value::tuple({results[0], results[1], results[2], results[1], results[2]});
}

Value importBatchNormExt(const Call &call) {
  const double epsilon = call.setting(7, "epsilon").real(1e-5);
  const Exprs results = batchNorm(call, call.setting(5, "training").flag(), epsilon,
                                  call.setting(6, "momentum").real(0.1));
  return Value::tuple({results[0], results[1], rsqrt(results[2] + epsilon)});
}

Value importBatchNormGrad(const Call &call) {
  const Attrs attrs{{attr::isTraining, call.setting(6, "is_training").flag()},
                    {attr::epsilon, call.setting(7, "epsilon").real(1e-5)}};
  return Value::tuple(call.builder().createAll(
      {Op::BatchNormGrad, attrs},
      {call.tensor(0), call.tensor(1), call.tensor(2), call.tensor(3), call.tensor(4)}));
}

/// Gamma and beta may cover other axes than those that are normalized.
Value importLayerNorm(const Call &call) {
  const Expr x = call.floats(0), gamma = call.tensor(1, x.dtype()),
             beta = call.tensor(2, x.dtype());
  const std::int64_t axis = call.setting(3, "begin_norm_axis").axis(x.rank(), 1);
  const double epsilon = call.setting(5, "epsilon").real(1e-7);
  const bool isWider = gamma.rank() > x.rank() - axis;
  const Expr y = isWider ? layerNorm(x, axis, epsilon) : layerNorm(x, axis, epsilon, gamma, beta);
  const auto [mean, variance] = statisticsOf(y);
  return Value::tuple({isWider ? y * gamma + beta : y, mean, variance});
}

Value importLayerNormExt(const Call &call) {
  const Expr x = call.floats(0);
  const std::int64_t rank = std::ssize(call.setting(1, "normalized_shape").shape());
  const double epsilon = call.setting(4, "eps").real(1e-5);
  const Expr y = layerNorm(x, normalizeAxis(-rank, x.rank()), epsilon,
                           call.optionalTensor(2, x.dtype()), call.optionalTensor(3, x.dtype()));
  const auto [mean, variance] = statisticsOf(y);
  return Value::tuple({y, mean, rsqrt(variance + epsilon)});
}

/// (dy, x, normalized_shape, mean, 1 / deviation, gamma).
Value importLayerNormGradExt(const Call &call) {
  const Expr dy = widenHalf(call.floats(0)), gamma = call.tensorOfRank(5, 1, dy.rank());
  const Expr scale = call.tensor(4, dy.dtype());
  const Expr unit = (call.tensor(1, dy.dtype()) - call.tensor(3, dy.dtype())) * scale;
  const std::int64_t first = dy.rank() - gamma.rank();
  const auto summed = [&](Expr x) {
    return cast(reduceSum(x, axisRange(0, first), false), gamma.dtype());
  };
  return Value::tuple(
      {gradientThroughNormalization(dy * cast(gamma, dy.dtype()), unit, scale, first),
       summed(dy * unit), summed(dy)});
}

/// Older releases leave its epsilon out, so that is taken from the LayerNorm that it belongs to.
Value importLayerNormGrad(const Call &call) {
  const Expr variance = call.tensor(2);
  const Node *forward = call.block().graph().producer(variance, Op::LayerNorm);
  if (!forward)
    fail("its variance does not come straight from a LayerNorm; export the forward graph alone");
  return Value::tuple(call.builder().createAll(
      {Op::LayerNormGrad, forward->attrs},
      {call.tensor(0), call.tensor(1), variance, call.tensor(3), call.tensor(4)}));
}

/// Gamma and beta are the inputs from `affineAt` on.
Value groupNorm(const Call &call, Expr x, std::int64_t groups, double epsilon,
                std::size_t affineAt) {
  const Expr unit = layerNorm(inGroups(x, groups), 2, epsilon);
  const Expr y =
      scaleAndShiftChannels(reshape(unit, x.shape()), call.optionalTensor(affineAt, x.dtype()),
                            call.optionalTensor(affineAt + 1, x.dtype()));
  const auto [mean, variance] = statisticsOf(unit);
  return Value::tuple({y, squeeze(mean, 2), squeeze(rsqrt(variance + epsilon), 2)});
}

Value importGroupNorm(const Call &call) {
  return groupNorm(call, call.tensorOfRank(0, 2), call.setting(1, "num_groups").integer(),
                   call.setting(4, "eps").real(1e-5), 2);
}

/// (dy, x, mean, 1 / deviation, gamma, num_groups).
Value importGroupNormGrad(const Call &call) {
  const Expr dy = widenHalf(call.tensorOfRank(0, 2)), gamma = call.tensor(4);
  const std::int64_t groups = call.setting(5, "num_groups").integer();
  const auto statistic = [&](std::size_t index) {
    return unsqueeze(call.tensor(index, dy.dtype()), -1);
  };
  const Expr x = reshape(call.tensor(1, dy.dtype()), dy.shape());
  const Expr unit = (inGroups(x, groups) - statistic(2)) * statistic(3);
  const Expr scaled = inGroups(dy * alongAxis(cast(gamma, dy.dtype()), 1, dy.rank()), groups);
  const auto summed = [&](Expr all) {
    return cast(reduceSum(flattenFrom(all, 2), {0, 2}, false), gamma.dtype());
  };
  return Value::tuple(
      {reshape(gradientThroughNormalization(scaled, unit, statistic(3), 2), dy.shape()),
       summed(dy * reshape(unit, dy.shape())), summed(dy)});
}

/// It never reads its running statistics, in training or not, and they are left as they are.
Value importInstanceNorm(const Call &call) {
  const Expr x = call.tensorOfRank(0, 3);
  return groupNorm(call, x, x.dim(1), call.attribute("epsilon").real(1e-5), 1);
}

Value importRmsNorm(const Call &call) {
  const Expr x = widenHalf(call.floats(0)), gamma = call.tensorOfRank(1, 1, x.rank());
  const Expr scale =
      inverseRootMeanSquare(x, x.rank() - gamma.rank(), call.setting(2, "epsilon").real(1e-6));
  return Value::tuple({x * scale * cast(gamma, x.dtype()), scale});
}

/// (a, b, gamma, epsilon) normalizes a + b, and gives that sum too.
Value importAddRmsNorm(const Call &call) {
  const auto [a, b] = call.promoted();
  const Expr sum = a + b;
  const Value norm = call.apply("RmsNorm", call.block(), {sum, call.argument(2), call.argument(3)});
  return Value::tuple({norm.items()[0], norm.items()[1], sum});
}

/// (dy, x, 1 / root mean square, gamma).
Value importRmsNormGrad(const Call &call) {
  const Expr dy = widenHalf(call.floats(0)),
             gamma = cast(call.tensorOfRank(3, 1, dy.rank()), dy.dtype());
  const Expr scale = call.tensor(2, dy.dtype()), unit = call.tensor(1, dy.dtype()) * scale;
  const std::int64_t first = dy.rank() - gamma.rank();
  const Expr along = reduceMean(dy * gamma * unit, axisRange(first, dy.rank()), true);
  return Value::tuple(
      {(dy * gamma - unit * along) * scale, reduceSum(dy * unit, axisRange(0, first), false)});
}

Value importLrn(const Call &call) {
  const Expr x = call.tensorOfRank(0, 4, 4);
  const std::int64_t radius =
      std::min(requireSize("depth_radius", call.attribute("depth_radius").integer(5), 0), x.dim(1));
  // The channels become the rows of an image, over which a pool slides.
  Sliding sliding({2 * radius + 1, 1});
  sliding.padBefore = sliding.padAfter = {radius, 0};
  const Expr mean = averagePool(unsqueeze(flattenFrom(absolutePower(x, 2), 2), 1),
                                sliding.poolAttrs().with({attr::countIncludePad, true}));
  const Expr base =
      mean * (call.attribute("alpha").real(1) * sliding.kernel[0]) + call.attribute("bias").real(1);
  return x * pow(reshape(base, x.shape()), -call.attribute("beta").real(0.5));
}

} // namespace

OpRows normalizationOps() {
  return {
      {"BatchNorm FusedBatchNorm FusedBatchNormEx", importBatchNorm, Op::BatchNorm},
      {"BatchNormExt", importBatchNormExt, Op::BatchNorm},
      {"BatchNormGrad", importBatchNormGrad, Op::BatchNormGrad},
      {"LayerNorm", importLayerNorm, Op::LayerNorm},
      {"LayerNormExt", importLayerNormExt, Op::LayerNorm},
      {"LayerNormGrad", importLayerNormGrad, Op::LayerNormGrad},
      {"LayerNormGradExt", importLayerNormGradExt, Op::ReduceMean},
      {"GroupNormGrad", importGroupNormGrad, Op::ReduceMean},
      {"InstanceNorm", importInstanceNorm, Op::LayerNorm},
      {"GroupNorm", importGroupNorm, Op::LayerNorm},
      {"RmsNorm", importRmsNorm, Op::ReduceMean},
      {"AddRmsNorm", importAddRmsNorm, Op::ReduceMean},
      {"RmsNormGrad", importRmsNormGrad, Op::ReduceMean},
      {"LRN", importLrn, Op::AvgPool},
  };
}

} // namespace gradfuse::mindir
