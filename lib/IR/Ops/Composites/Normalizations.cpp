// LayerNorm, BatchNorm and their gradient ops. Each operand may be of any float type.
#include "Composites.h"

#include <algorithm>

namespace gradfuse::composite {
namespace {

Expr inverseDeviation(Expr variance, const Attrs &attrs) {
  return rsqrt(variance + attrs.get(attr::epsilon));
}

void requireEpsilon(const Operation &operation) {
  const double epsilon = operation.attrs.get(attr::epsilon);
  if (!(epsilon >= 0))
    fail("epsilon must not be negative, but is {}", epsilon);
}

/// Checks gamma, and returns the type of the mean and of the variance.
Type layerStatisticsType(const Operation &operation, const Type &x, const Type &gamma) {
  requireEpsilon(operation);
  const std::int64_t axis = checkedAxis(operation, x.rank());
  requireShape(gamma, IntsRef(x.shape).drop_front(axis), "gamma");
  Type statistics{widenHalf(x.dtype), x.shape};
  std::fill(statistics.shape.begin() + axis, statistics.shape.end(), 1);
  return statistics;
}

Types inferLayerNorm(const Operation &operation, TypesRef operands) {
  requireFloats(operands);
  const Type statistics = layerStatisticsType(operation, operands[0], operands[1]);
  requireShape(operands[2], operands[1].shape, "beta");
  return {operands[0].plain(), statistics, statistics};
}

Exprs expandLayerNorm(Builder & /*build*/, const Attrs &attrs, ExprsRef in) {
  const Expr x = widenHalf(in[0]), gamma = cast(in[1], x.dtype()), beta = cast(in[2], x.dtype());
  const Ints axes = axisRange(attrs.get(attr::axis), x.rank());
  const Expr mean = meanOver(x, axes);
  const Expr centred = x - mean;
  const Expr variance = meanOver(centred * centred, axes);
  const Expr y = centred * inverseDeviation(variance, attrs) * gamma + beta;
  return {cast(y, in[0].dtype()), mean, variance};
}

Types inferLayerNormGrad(const Operation &operation, TypesRef operands) {
  requireFloats(operands);
  const Type &x = operands[0], &gamma = operands[4];
  const Type statistics = layerStatisticsType(operation, x, gamma);
  requireShape(operands[1], x.shape, "the gradient");
  requireShape(operands[2], statistics.shape, "the variance");
  requireShape(operands[3], statistics.shape, "the mean");
  return {x.plain(), gamma.plain(), gamma.plain()};
}

Exprs expandLayerNormGrad(Builder & /*build*/, const Attrs &attrs, ExprsRef in) {
  const Expr x = widenHalf(in[0]);
  const auto wide = [&](std::size_t index) { return cast(in[index], x.dtype()); };
  const Expr dy = wide(1), variance = wide(2), mean = wide(3), gamma = wide(4);
  const Ints rows = axisRange(0, attrs.get(attr::axis));
  const Ints row = axisRange(attrs.get(attr::axis), x.rank());

  const Expr inverse = inverseDeviation(variance, attrs);
  const Expr normalized = (x - mean) * inverse;
  const Expr dx = throughNormalization(dy * gamma, normalized, row) * inverse;
  return {cast(dx, in[0].dtype()), cast(reduceSum(dy * normalized, rows, false), in[4].dtype()),
          cast(reduceSum(dy, rows, false), in[4].dtype())};
}

bool updatesStatistics(const Operation &operation) {
  return operation.attrs.get(attr::isTraining) && operation.attrs.get(attr::updateStatistics);
}

std::size_t countBatchNormResults(const Operation &operation, std::size_t /*operands*/) {
  if (!operation.attrs.get(attr::isTraining))
    return 1;
  return updatesStatistics(operation) ? 5 : 3;
}

Refs batchNormRefs(const Operation &operation, std::size_t /*operands*/) {
  return updatesStatistics(operation) ? Refs{{3, 3}, {4, 4}} : Refs{};
}

/// Checks the vectors that `names` name, and returns the type of statistics.
Type channelStatisticsType(const Type &x, TypesRef vectors, llvm::ArrayRef<const char *> names) {
  Type statistics{widenHalf(x.dtype), {channelCount(x)}};
  for (std::size_t index = 0; index < names.size(); ++index)
    requireShape(vectors[index], statistics.shape, names[index]);
  return statistics;
}

Types inferBatchNorm(const Operation &operation, TypesRef operands) {
  requireFloats(operands);
  requireEpsilon(operation);
  const Type statistics = channelStatisticsType(
      operands[0], operands.drop_front(), {"the scale", "the bias", "the mean", "the variance"});
  Types results{operands[0].plain()};
  if (operation.attrs.get(attr::isTraining))
    results.append(2, statistics);
  if (updatesStatistics(operation)) {
    if (!operation.attrs.has(attr::momentum))
      fail("update_statistics needs a momentum");
    results.append({operands[3].plain(), operands[4].plain()});
  }
  return results;
}

struct Moments {
  Expr mean, variance;
};

/// Each channel's, in one pass over x. The sums are taken around the channel's first element, so
/// that E[d^2] - E[d]^2 does not cancel when the mean is far larger than the spread.
Moments channelMoments(Expr data) {
  const Expr x = widenHalf(data);
  const Ints axes = nonChannelAxes(x.rank());
  if (x.type().elements() == 0)
    return {meanOver(x, axes), meanOver(x, axes)};
  Ints end(x.rank(), 1);
  end[1] = x.dim(1);
  const Expr sample = widenHalf(x.builder().create(
      Op::StridedSlice, {data},
      {{attr::begin, Ints(x.rank(), 0)}, {attr::end, end}, {attr::strides, Ints(x.rank(), 1)}}));
  const Expr shifted = x - sample;
  const Expr offset = meanOver(shifted, axes);
  return {sample + offset, maximum(meanOver(shifted * shifted, axes) - offset * offset, 0)};
}

Exprs expandBatchNorm(Builder & /*build*/, const Attrs &attrs, ExprsRef in) {
  const Expr x = widenHalf(in[0]);
  const auto channels = [&](std::size_t index) {
    return alongChannels(cast(in[index], x.dtype()), x);
  };
  const bool training = attrs.get(attr::isTraining);
  const Moments moments = training ? channelMoments(in[0]) : Moments{channels(3), channels(4)};
  const Expr gain = channels(1) * inverseDeviation(moments.variance, attrs);
  Exprs results{cast((x - moments.mean) * gain + channels(2), in[0].dtype())};
  if (!training)
    return results;

  const Expr mean = reshape(moments.mean, in[3].shape());
  const Expr variance = reshape(moments.variance, in[4].shape());
  results.append({mean, variance});
  if (attrs.get(attr::updateStatistics)) {
    const double momentum = attrs.get(attr::momentum);
    const double count = countOver(x.shape(), nonChannelAxes(x.rank()));
    const auto blend = [&](Expr running, Expr batch, double share) {
      return assign(running, cast(running, x.dtype()) * (1 - momentum) + batch * share);
    };
    results.push_back(blend(in[3], mean, momentum));
    results.push_back(blend(in[4], variance, momentum * count / std::max(count - 1, 1.0)));
  }
  return results;
}

Types inferBatchNormGrad(const Operation &operation, TypesRef operands) {
  requireFloats(operands);
  requireEpsilon(operation);
  const Type &x = operands[1], &scale = operands[2];
  requireShape(operands[0], x.shape, "the gradient");
  channelStatisticsType(x, operands.drop_front(2), {"the scale", "the mean", "the variance"});
  return {x.plain(), scale.plain(), scale.plain()};
}

/// One pass over dy and x for both sums, and one for dx.
Exprs expandBatchNormGrad(Builder & /*build*/, const Attrs &attrs, ExprsRef in) {
  const Expr x = widenHalf(in[1]), dy = cast(in[0], x.dtype()), scale = in[2];
  const auto channels = [&](std::size_t index) {
    return alongChannels(cast(in[index], x.dtype()), x);
  };
  const auto likeScale = [&](Expr sum) { return reshape(cast(sum, scale.dtype()), scale.shape()); };
  const Ints axes = nonChannelAxes(x.rank());
  const double count = countOver(x.shape(), axes);

  const Expr inverse = inverseDeviation(channels(4), attrs);
  const Expr centred = x - channels(3);
  const Expr dbias = sumOver(dy, axes);
  const Expr dscale = sumOver(dy * centred, axes) * inverse;
  const Expr flow =
      attrs.get(attr::isTraining) ? dy - dbias / count - centred * (dscale * inverse / count) : dy;
  return {cast(flow * (channels(2) * inverse), in[1].dtype()), likeScale(dscale), likeScale(dbias)};
}

} // namespace

Expr throughNormalization(Expr gradient, Expr normalized, IntsRef row) {
  return gradient - meanOver(gradient, row) - normalized * meanOver(gradient * normalized, row);
}

OpRows normalizationOps() {
  constexpr OpKind other = OpKind::Other;
  // clang-format off
  return {
      {Op::LayerNorm, other, 3, inferLayerNorm, {&attr::axis, &attr::epsilon}, expandLayerNorm, 3},
      {Op::LayerNormGrad, other, 5, inferLayerNormGrad, {&attr::axis, &attr::epsilon},
       expandLayerNormGrad, 3},
      {Op::BatchNorm, other, 5, inferBatchNorm,
       {&attr::epsilon, &attr::momentum, &attr::isTraining, &attr::updateStatistics},
       expandBatchNorm, 1, countBatchNormResults, batchNormRefs},
      {Op::BatchNormGrad, other, 5, inferBatchNormGrad, {&attr::epsilon, &attr::isTraining},
       expandBatchNormGrad, 3},
  };
  // clang-format on
}

} // namespace gradfuse::composite
