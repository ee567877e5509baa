// The kernels that Ascend splits BatchNorm, BatchNormGrad and LayerNormGrad into.
// Each operand may be of any float type.
#include "../Composites/Composites.h"

#include "gradfuse/IR/AscendAttrs.h"

#include <algorithm>

namespace gradfuse {
namespace ascend {
namespace {

using namespace composite;

/// For `DataOperands` tensors of one shape and then [C] vectors, with results in the same order.
template <std::size_t DataOperands, std::size_t DataResults, std::size_t ChannelResults>
Types inferPerChannel(const Operation & /*operation*/, TypesRef operands) {
  requireFloats(operands);
  const Type data = operands[0].plain(), channel{widenHalf(data.dtype), {channelCount(data)}};
  for (const Type &type : operands.take_front(DataOperands))
    requireShape(type, data.shape, "x");
  for (const Type &type : operands.drop_front(DataOperands))
    requireShape(type, channel.shape, "a per-channel operand");
  Types results(DataResults, data);
  results.append(ChannelResults, channel);
  return results;
}

Types inferTrainingUpdate(const Operation &operation, TypesRef operands) {
  Types results = inferPerChannel<1, 1, 4>(operation, operands);
  results[1] = operands[5].plain();
  results[2] = operands[6].plain();
  return results;
}

Refs runningStatistics(const Operation & /*operation*/, std::size_t /*operands*/) {
  return {{1, 5}, {2, 6}};
}

/// The operands of a BatchNorm kernel in the type that it computes in, with each [C] vector shaped
/// to broadcast against the data.
class Channels {
public:
  Channels(const Attrs &attrs, ExprsRef operands)
      : attrs_(attrs), operands_(operands), data_(widenHalf(operands[0])),
        axes_(nonChannelAxes(data_.rank())) {}

  Expr operator[](std::size_t index) const {
    const Expr operand = index == 0 ? data_ : cast(operands_[index], data_.dtype());
    return operand.rank() == 1 ? alongChannels(operand, data_) : operand;
  }

  /// The elements of one channel.
  double count() const { return countOver(data_.shape(), axes_); }
  Expr sum(Expr data) const { return sumOver(data, axes_); }
  Expr inverseDeviation(Expr variance) const { return rsqrt(variance + attrs_.get(attr::epsilon)); }
  Expr asVector(Expr perChannel) const { return reshape(perChannel, {data_.dim(1)}); }
  Expr asData(Expr data) const { return cast(data, operands_[0].dtype()); }

  Expr normalized(Expr scale, Expr offset, Expr mean, Expr variance) const {
    return asData((data_ - mean) * (scale * inverseDeviation(variance)) + offset);
  }

private:
  const Attrs &attrs_;
  ExprsRef operands_;
  Expr data_;
  Ints axes_;
};

Exprs expandReduce(Builder & /*build*/, const Attrs &attrs, ExprsRef operands) {
  const Channels in(attrs, operands);
  return {in.asVector(in.sum(in[0])), in.asVector(in.sum(in[0] * in[0]))};
}

Exprs expandInfer(Builder & /*build*/, const Attrs &attrs, ExprsRef operands) {
  const Channels in(attrs, operands);
  return {in.normalized(in[1], in[2], in[3], in[4])};
}

Exprs expandUpdateV3(Builder & /*build*/, const Attrs &attrs, ExprsRef operands) {
  const Channels in(attrs, operands);
  const Expr mean = in[1] / in.count();
  // Rounding can take the difference below zero.
  const Expr variance = maximum(in[2] / in.count() - mean * mean, 0);
  return {in.normalized(in[3], in[4], mean, variance), in.asVector(mean), in.asVector(variance)};
}

Exprs expandUpdate(Builder &build, const Attrs &attrs, ExprsRef operands) {
  const Exprs batch = expandUpdateV3(build, attrs, operands);
  const double factor = attrs.get(attr::factor), count = Channels(attrs, operands).count();
  const auto blend = [&](Expr running, Expr statistic, double share) {
    return assign(running, cast(running, statistic.dtype()) * (1 - factor) + statistic * share);
  };
  return {batch[0], blend(operands[5], batch[1], factor),
          blend(operands[6], batch[2], factor * count / std::max(count - 1, 1.0)), batch[1],
          batch[2]};
}

Exprs expandUpdateGrad(Builder & /*build*/, const Attrs &attrs, ExprsRef operands) {
  const Channels in(attrs, operands);
  return {in.asVector(in.sum(in[0] * (in[1] - in[2])) * in.inverseDeviation(in[3])),
          in.asVector(in.sum(in[0]))};
}

Exprs expandReduceGrad(Builder & /*build*/, const Attrs &attrs, ExprsRef operands) {
  const Channels in(attrs, operands);
  const Expr dscale = in[2], doffset = in[3], inverse = in.inverseDeviation(in[6]);
  const Expr flow =
      in[0] - doffset / in.count() - (in[1] - in[5]) * (dscale * inverse / in.count());
  return {in.asData(flow * (in[4] * inverse))};
}

Exprs expandInferGrad(Builder & /*build*/, const Attrs &attrs, ExprsRef operands) {
  const Channels in(attrs, operands);
  return {in.asData(in[0] * (in[1] * in.inverseDeviation(in[2])))};
}

Types inferXBackprop(const Operation &operation, TypesRef operands) {
  requireFloats(operands);
  const Type dy = operands[0].plain();
  const std::int64_t axis = checkedAxis(operation, dy.rank());
  Shape statistics = dy.shape;
  std::fill(statistics.begin() + axis, statistics.end(), 1);
  requireShape(operands[1], dy.shape, "x");
  requireShape(operands[2], statistics, "the variance");
  requireShape(operands[3], statistics, "the mean");
  requireShape(operands[4], IntsRef(dy.shape).drop_front(axis), "gamma");
  return {dy, dy.with(widenHalf(dy.dtype))};
}

Exprs expandXBackprop(Builder & /*build*/, const Attrs &attrs, ExprsRef operands) {
  const Expr dy = widenHalf(operands[0]);
  const auto wide = [&](std::size_t index) { return cast(operands[index], dy.dtype()); };
  const Ints row = axisRange(attrs.get(attr::axis), dy.rank());
  const Expr inverse = rsqrt(wide(2) + attrs.get(attr::epsilon));
  const Expr normalized = (wide(1) - wide(3)) * inverse;
  const Expr flow = throughNormalization(dy * wide(4), normalized, row);
  return {cast(flow * inverse, operands[0].dtype()), normalized};
}

Types inferBetaGammaBackprop(const Operation &operation, TypesRef operands) {
  requireFloats(operands);
  const Type &dy = operands[0];
  requireShape(operands[1], dy.shape, "res_for_gamma");
  const Type gradient{dy.dtype,
                      Shape(dy.shape.begin() + checkedAxis(operation, dy.rank()), dy.shape.end())};
  return {gradient, gradient};
}

Exprs expandBetaGammaBackprop(Builder & /*build*/, const Attrs &attrs, ExprsRef operands) {
  const Expr dy = widenHalf(operands[0]);
  const Ints rows = axisRange(0, attrs.get(attr::axis));
  const auto total = [&](Expr x) { return cast(reduceSum(x, rows, false), operands[0].dtype()); };
  return {total(dy * cast(operands[1], dy.dtype())), total(dy)};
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
      {Op::BNTrainingUpdate, other, 7, inferTrainingUpdate, {epsilon, &attr::factor},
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
