// The shared helpers, and the arithmetic composite ops.
#include "Composites.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::composite {

Expr assign(Expr target, Expr value) {
  const Expr stored = reshape(cast(value, target.dtype()), target.shape());
  return target.builder().create(Op::Assign, {target, stored});
}

double countOver(IntsRef shape, IntsRef axes) {
  double count = 1;
  for (const std::int64_t axis : axes)
    count *= static_cast<double>(shape[axis]);
  return count;
}

Ints nonChannelAxes(std::int64_t rank) {
  Ints axes = axisRange(0, rank);
  axes.erase(axes.begin() + 1);
  return axes;
}

Expr alongChannels(Expr values, Expr x) {
  Shape shape(x.rank(), 1);
  shape[1] = x.dim(1);
  return reshape(values, shape);
}

std::int64_t channelCount(const Type &type) {
  if (type.rank() < 2)
    fail("the data must have a batch axis and a channel axis, but is {}", toString(type));
  return type.shape[1];
}

void requireFloats(TypesRef operands) {
  for (const Type &type : operands)
    requireFloat(type);
}

namespace {

Exprs expandAddN(Builder & /*build*/, const Attrs & /*attrs*/, ExprsRef in) {
  if (in.size() == 1)
    return {in[0]};
  // One addition rounds once, in whichever type it is done.
  const DType dtype = in.size() == 2 ? in[0].dtype() : widenHalf(in[0].dtype());
  Expr sum = cast(in[0], dtype);
  for (const Expr term : in.drop_front())
    sum = sum + cast(term, dtype);
  return {cast(sum, in[0].dtype())};
}

Exprs expandSquare(Builder & /*build*/, const Attrs & /*attrs*/, ExprsRef in) {
  return {in[0] * in[0]};
}

Exprs expandCeil(Builder & /*build*/, const Attrs & /*attrs*/, ExprsRef in) {
  return {isFloat(in[0].dtype()) ? -unary(Op::Floor, -in[0]) : in[0]};
}

Exprs expandClip(Builder & /*build*/, const Attrs & /*attrs*/, ExprsRef in) {
  return {minimum(maximum(in[0], in[1]), in[2])};
}

Exprs expandReduceMean(Builder & /*build*/, const Attrs &attrs, ExprsRef in) {
  const Ints &axes = attrs.get(attr::axes);
  const Expr x = isFloat(in[0].dtype()) ? widenHalf(in[0]) : cast(in[0], DType::Int64);
  const Expr sum = reduceSum(x, axes, attrs.get(attr::keepDims));
  return {cast(sum / countOver(x.shape(), axes), in[0].dtype())};
}

Types inferBiasAdd(const Operation & /*operation*/, TypesRef operands) {
  requireSameDType(operands);
  requireShape(operands[1], {channelCount(operands[0])}, "the bias");
  return {operands[0].plain()};
}

Exprs expandBiasAdd(Builder & /*build*/, const Attrs & /*attrs*/, ExprsRef in) {
  // The bias of a matrix broadcasts as it is.
  return {in[0] + (in[0].rank() == 2 ? in[1] : alongChannels(in[1], in[0]))};
}

Types inferBiasAddGrad(const Operation & /*operation*/, TypesRef operands) {
  return {Type{operands[0].dtype, {channelCount(operands[0])}}};
}

Exprs expandBiasAddGrad(Builder & /*build*/, const Attrs & /*attrs*/, ExprsRef in) {
  const Expr dy = in[0];
  return {cast(reduceSum(widenHalf(dy), nonChannelAxes(dy.rank()), false), dy.dtype())};
}

OpRows arithmeticOps() {
  constexpr OpKind elementwise = OpKind::Elementwise;
  constexpr OpKind other = OpKind::Other;
  // clang-format off
  return {
      {Op::AddN, elementwise, {1, OpInfo::anyCount}, inferBroadcast, {}, expandAddN},
      {Op::Square, elementwise, 1, inferBroadcast, {}, expandSquare},
      {Op::Ceil, elementwise, 1, inferBroadcast, {}, expandCeil},
      {Op::ClipByValue, elementwise, 3, inferBroadcast, {}, expandClip},
      {Op::ReduceMean, OpKind::Reduction, 1, inferReduction, {&attr::axes, &attr::keepDims},
       expandReduceMean},
      {Op::BiasAdd, other, 2, inferBiasAdd, {}, expandBiasAdd},
      {Op::BiasAddGrad, other, 1, inferBiasAddGrad, {}, expandBiasAddGrad},
  };
  // clang-format on
}

} // namespace
} // namespace gradfuse::composite

namespace gradfuse {

OpRows compositeOps() {
  using namespace composite;
  OpRows rows;
  for (const auto family : {arithmeticOps, activationOps, attentionOps, normalizationOps, lossOps,
                            optimizerOps, randomOps})
    llvm::append_range(rows, family());
  return rows;
}

} // namespace gradfuse
