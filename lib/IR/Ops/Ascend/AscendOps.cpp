// The kernels that Ascend splits BatchNorm, BatchNormGrad and LayerNormGrad into.
#include "../Families.h"

#include "gradfuse/IR/AscendAttrs.h"
#include "gradfuse/IR/Math.h"

namespace gradfuse {
namespace ascend {
namespace {

using ExprsRef = llvm::ArrayRef<Expr>;

DType widened(DType dtype) { return isHalf(dtype) ? DType::Float32 : dtype; }
Expr widened(Expr x) { return cast(x, widened(x.dtype())); }

void requireType(const Type &type, const Type &expected, std::string_view what) {
  if (type.plain() != expected)
    fail("{} must be {}, but is {}", what, toString(expected), toString(type.plain()));
}

/// Checks `dataCount` operands of one type followed by per-channel ones, whose type it returns.
Type checkedChannelType(TypesRef operands, std::size_t dataCount) {
  const Type &x = operands[0];
  requireFloat(x);
  if (x.rank() < 2)
    fail("the data must have rank 2 or more, but is {}", toString(x));
  Type channel{widened(x.dtype), {x.dim(1)}};
  for (const Type &type : operands.take_front(dataCount))
    requireType(type, x.plain(), "x");
  for (const Type &type : operands.drop_front(dataCount))
    requireType(type, channel, "a per-channel operand");
  return channel;
}

template <std::size_t DataOperands, std::size_t DataResults, std::size_t ChannelResults>
Types inferPerChannel(const Operation & /*operation*/, TypesRef operands) {
  const Type channel = checkedChannelType(operands, DataOperands);
  Types results(DataResults, operands[0].plain());
  results.append(ChannelResults, channel);
  return results;
}

/// Moves between data and per-channel vectors.
class Channels {
public:
  explicit Channels(Expr x) : shape_(x.rank(), 1), otherAxes_(axisRange(1, x.rank())) {
    shape_[1] = x.dim(1);
    otherAxes_[0] = 0;
    for (const std::int64_t axis : otherAxes_)
      count_ *= static_cast<double>(x.dim(axis));
  }

  /// The elements of one channel.
  double count() const { return count_; }
  Expr spread(Expr vector) const { return reshape(vector, shape_); }
  Expr sum(Expr data) const { return reduceSum(data, otherAxes_, false); }
  Expr centered(Expr x, Expr mean) const { return widened(x) - spread(mean); }

private:
  Shape shape_;
  Ints otherAxes_;
  double count_ = 1;
};

Expr inverseDeviation(Expr variance, const Attrs &attrs) {
  return rsqrt(variance + attrs.get(attr::epsilon));
}

Exprs expandReduce(Builder & /*build*/, const Attrs & /*attrs*/, ExprsRef operands) {
  const Expr x = widened(operands[0]);
  const Channels channels(x);
  return {channels.sum(x), channels.sum(x * x)};
}

Exprs expandInfer(Builder & /*build*/, const Attrs &attrs, ExprsRef operands) {
  const Expr x = operands[0], scale = operands[1], offset = operands[2];
  const Channels channels(x);
  const Expr gain = channels.spread(scale * inverseDeviation(operands[4], attrs));
  return {cast(channels.centered(x, operands[3]) * gain + channels.spread(offset), x.dtype())};
}

Exprs expandUpdateV3(Builder &build, const Attrs &attrs, ExprsRef operands) {
  const Expr x = operands[0];
  const double count = Channels(x).count();
  const Expr mean = operands[1] / count;
  // Rounding can take the difference below zero.
  const Expr variance = maximum(operands[2] / count - mean * mean, 0.0);
  const Expr y = expandInfer(build, attrs, {x, operands[3], operands[4], mean, variance})[0];
  return {y, mean, variance};
}

Exprs expandUpdate(Builder &build, const Attrs &attrs, ExprsRef operands) {
  const Exprs batch = expandUpdateV3(build, attrs, operands.take_front(5));
  const double factor = attrs.get(attr::factor);
  const double count = Channels(operands[0]).count();
  const double unbiased = count > 1 ? count / (count - 1) : 1;
  return {batch[0], operands[5] * (1 - factor) + batch[1] * factor,
          operands[6] * (1 - factor) + batch[2] * (factor * unbiased), batch[1], batch[2]};
}

Exprs expandUpdateGrad(Builder & /*build*/, const Attrs &attrs, ExprsRef operands) {
  const Expr dy = widened(operands[0]);
  const Channels channels(dy);
  const Expr covariance = channels.sum(dy * channels.centered(operands[1], operands[2]));
  return {covariance * inverseDeviation(operands[3], attrs), channels.sum(dy)};
}

Exprs expandReduceGrad(Builder & /*build*/, const Attrs &attrs, ExprsRef operands) {
  const Expr dy = operands[0], dscale = operands[2], doffset = operands[3], scale = operands[4];
  const Channels channels(dy);
  const Expr inverse = inverseDeviation(operands[6], attrs);
  const Expr slope = channels.spread(dscale * inverse / channels.count());
  const Expr shift = channels.spread(doffset / channels.count());
  const Expr residual = widened(dy) - shift - channels.centered(operands[1], operands[5]) * slope;
  return {cast(residual * channels.spread(scale * inverse), dy.dtype())};
}

Exprs expandInferGrad(Builder & /*build*/, const Attrs &attrs, ExprsRef operands) {
  const Expr dy = operands[0];
  const Expr gain = operands[1] * inverseDeviation(operands[2], attrs);
  return {cast(widened(dy) * Channels(dy).spread(gain), dy.dtype())};
}

Refs runningStatistics(const Operation & /*operation*/, std::size_t /*operands*/) {
  return {{1, 5}, {2, 6}};
}

Types inferXBackprop(const Operation &operation, TypesRef operands) {
  const Type dy = operands[0].plain();
  requireFloat(dy);
  const std::int64_t axis = checkedAxis(operation, dy.rank());
  Type statistic = dy.with(widened(dy.dtype));
  std::fill(statistic.shape.begin() + axis, statistic.shape.end(), 1);
  requireType(operands[1], dy, "x");
  requireType(operands[2], statistic, "the variance");
  requireType(operands[3], statistic, "the mean");
  requireFloat(operands[4]);
  requireShape(operands[4], IntsRef(dy.shape).drop_front(axis), "gamma");
  return {dy, dy.with(statistic.dtype)};
}

Exprs expandXBackprop(Builder & /*build*/, const Attrs &attrs, ExprsRef operands) {
  const Expr dy = widened(operands[0]), gamma = cast(operands[4], dy.dtype());
  const Ints axes = axisRange(attrs.get(attr::axis), dy.rank());
  const auto count = static_cast<double>(gamma.type().elements());
  const auto mean = [&](Expr x) { return reduceSum(x, axes, true) / count; };
  const Expr inverse = inverseDeviation(operands[2], attrs);
  const Expr normalized = (widened(operands[1]) - operands[3]) * inverse;
  const Expr scaled = dy * gamma;
  const Expr dx = (scaled - mean(scaled) - normalized * mean(scaled * normalized)) * inverse;
  return {cast(dx, operands[0].dtype()), normalized};
}

Types inferBetaGammaBackprop(const Operation &operation, TypesRef operands) {
  const Type dy = operands[0].plain();
  requireFloat(dy);
  requireType(operands[1], dy.with(widened(dy.dtype)), "res_for_gamma");
  const Shape &shape = dy.shape;
  const Type gradient{dy.dtype,
                      Shape(shape.begin() + checkedAxis(operation, dy.rank()), shape.end())};
  return {gradient, gradient};
}

Exprs expandBetaGammaBackprop(Builder & /*build*/, const Attrs &attrs, ExprsRef operands) {
  const Expr dy = widened(operands[0]);
  const Ints rows = axisRange(0, attrs.get(attr::axis));
  const DType dtype = operands[0].dtype();
  return {cast(reduceSum(dy * operands[1], rows, false), dtype),
          cast(reduceSum(dy, rows, false), dtype)};
}

} // namespace
} // namespace ascend

OpRows ascendOps() {
  using namespace ascend;
  const OpKind other = OpKind::Other;
  const AttrSpec *epsilon = &attr::epsilon;
  // clang-format off
  return {
      {Op::BNTrainingReduce, other, 1, inferPerChannel<1, 0, 2>, {}, expandReduce, 2},
      {Op::BNTrainingUpdate, other, 7, inferPerChannel<1, 1, 4>, {epsilon, &attr::factor},
       expandUpdate, 5, nullptr, runningStatistics},
      {Op::BNTrainingUpdateV3, other, 5, inferPerChannel<1, 1, 2>, {epsilon}, expandUpdateV3, 3},
      {Op::BNTrainingUpdateGrad, other, 4, inferPerChannel<2, 0, 2>, {epsilon}, expandUpdateGrad, 2},
      {Op::BNTrainingReduceGrad, other, 7, inferPerChannel<2, 1, 0>, {epsilon}, expandReduceGrad},
      {Op::BNInfer, other, 5, inferPerChannel<1, 1, 0>, {epsilon}, expandInfer},
      {Op::BNInferGrad, other, 3, inferPerChannel<1, 1, 0>, {epsilon}, expandInferGrad},
      {Op::LayerNormXBackpropV2, other, 5, inferXBackprop, {&attr::axis, epsilon}, expandXBackprop, 2},
      {Op::LayerNormBetaGammaBackpropV2, other, 2, inferBetaGammaBackprop, {&attr::axis},
       expandBetaGammaBackprop, 2},
  };
  // clang-format on
}

} // namespace gradfuse
