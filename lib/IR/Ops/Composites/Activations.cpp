// Activations and their gradient ops.
#include "Composites.h"

#include <numbers>

namespace gradfuse::composite {
namespace {

/// At most zero, so that its exponential cannot overflow.
Expr belowMaximum(Expr x, std::int64_t axis) { return x - reduce(Op::ReduceMax, x, {axis}, true); }

/// AKG has no Log1p: the last term gives back what rounding 1 + x has lost.
Expr logOfOnePlus(Expr x) {
  const Expr sum = x + 1;
  return log(sum) + (x - (sum - 1)) / sum;
}

} // namespace

Expr sigmoid(Expr x) { return unary(Op::Reciprocal, exp(-x) + 1); }

Expr softplus(Expr x) {
  const Expr excess = logOfOnePlus(exp(-abs(x)));
  return maximum(x, 0) + excess;
}

Expr softmax(Expr x, std::int64_t axis) {
  const Expr powers = exp(belowMaximum(x, axis));
  return powers / sumOver(powers, {axis});
}

Expr logSoftmax(Expr x, std::int64_t axis) {
  const Expr shifted = belowMaximum(x, axis);
  return shifted - log(sumOver(exp(shifted), {axis}));
}

namespace {

/// An expansion from a formula on operands that are already float32 or wider.
template <Expr (*Formula)(const Attrs &, ExprsRef)>
Exprs widened(Builder & /*build*/, const Attrs &attrs, ExprsRef in) {
  Exprs wide;
  for (const Expr operand : in)
    wide.push_back(widenHalf(operand));
  return {cast(Formula(attrs, wide), in[0].dtype())};
}

Exprs expandRelu(Builder & /*build*/, const Attrs & /*attrs*/, ExprsRef in) {
  return {maximum(in[0], 0)};
}

Exprs expandReluGrad(Builder & /*build*/, const Attrs & /*attrs*/, ExprsRef in) {
  return {where(greater(in[1], 0), in[0], 0)};
}

Expr sigmoidFormula(const Attrs & /*attrs*/, ExprsRef in) { return sigmoid(in[0]); }
Expr softplusFormula(const Attrs & /*attrs*/, ExprsRef in) { return softplus(in[0]); }

Expr sigmoidGradFormula(const Attrs & /*attrs*/, ExprsRef in) {
  const Expr y = in[0], dy = in[1];
  return dy * (1 - y) * y;
}

Expr tanhGradFormula(const Attrs & /*attrs*/, ExprsRef in) {
  const Expr y = in[0], dy = in[1];
  return dy * (1 - y * y);
}

constexpr double geluCubic = 0.044715;
constexpr double sqrtTwoOverPi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;

/// erf(x / sqrt(2)), or the tanh that stands in for it.
Expr geluCurve(const Attrs &attrs, Expr x) {
  if (attrs.get(attr::approximate))
    return tanh((x + x * x * x * geluCubic) * sqrtTwoOverPi);
  return unary(Op::Erf, x * (std::numbers::sqrt2 / 2));
}

Expr geluFormula(const Attrs &attrs, ExprsRef in) {
  return in[0] * 0.5 * (geluCurve(attrs, in[0]) + 1);
}

Expr geluGradFormula(const Attrs &attrs, ExprsRef in) {
  const Expr dy = in[0], x = in[1];
  const Expr curve = geluCurve(attrs, x);
  const Expr slope = attrs.get(attr::approximate)
                         ? (1 - curve * curve) * (x * x * (3 * geluCubic) + 1)
                         : exp(x * x * -0.5);
  return dy * ((curve + 1) * 0.5 + x * slope * (sqrtTwoOverPi / 2));
}

Types inferAlongAxis(const Operation &operation, TypesRef operands) {
  requireFloat(operands[0]);
  requireSameDType(operands);
  requireShape(operands.back(), operands[0].shape, "the gradient");
  checkedAxis(operation, operands[0].rank());
  return {operands[0].plain()};
}

Expr softmaxFormula(const Attrs &attrs, ExprsRef in) {
  return softmax(in[0], attrs.get(attr::axis));
}

Expr softmaxGradFormula(const Attrs &attrs, ExprsRef in) {
  const Expr y = in[0], dy = in[1];
  return y * (dy - sumOver(dy * y, {attrs.get(attr::axis)}));
}

/// The maxima are counted apart from the other terms, which their 1 would swallow. So a class that
/// is all but certain keeps its tiny logarithm, at the cost of one sum more than in `logSoftmax`.
Expr logSoftmaxFormula(const Attrs &attrs, ExprsRef in) {
  const std::int64_t axis = attrs.get(attr::axis);
  const Expr shifted = belowMaximum(in[0], axis);
  const Expr isMaximum = equal(shifted, 0);
  const Expr ties = sumOver(cast(isMaximum, shifted.dtype()), {axis}) - 1;
  const Expr others = sumOver(where(isMaximum, 0, exp(shifted)), {axis});
  return shifted - logOfOnePlus(ties + others);
}

Expr logSoftmaxGradFormula(const Attrs &attrs, ExprsRef in) {
  const Expr y = in[0], dy = in[1];
  return dy - exp(y) * sumOver(dy, {attrs.get(attr::axis)});
}

} // namespace

OpRows activationOps() {
  constexpr OpKind elementwise = OpKind::Elementwise;
  constexpr OpKind other = OpKind::Other;
  constexpr TypeRule floats = inferFloatBroadcast;
  return {
      {Op::ReLU, elementwise, 1, inferBroadcast, {}, expandRelu},
      {Op::ReluGrad, elementwise, 2, floats, {}, expandReluGrad},
      {Op::Sigmoid, elementwise, 1, floats, {}, widened<sigmoidFormula>},
      {Op::SigmoidGrad, elementwise, 2, floats, {}, widened<sigmoidGradFormula>},
      {Op::TanhGrad, elementwise, 2, floats, {}, widened<tanhGradFormula>},
      {Op::Softplus, elementwise, 1, floats, {}, widened<softplusFormula>},
      {Op::GeLU, elementwise, 1, floats, {&attr::approximate}, widened<geluFormula>},
      {Op::GeLUGrad, elementwise, 2, floats, {&attr::approximate}, widened<geluGradFormula>},
      {Op::Softmax, other, 1, inferAlongAxis, {&attr::axis}, widened<softmaxFormula>},
      {Op::SoftmaxGrad, other, 2, inferAlongAxis, {&attr::axis}, widened<softmaxGradFormula>},
      {Op::LogSoftmax, other, 1, inferAlongAxis, {&attr::axis}, widened<logSoftmaxFormula>},
      {Op::LogSoftmaxGrad, other, 2, inferAlongAxis, {&attr::axis}, widened<logSoftmaxGradFormula>},
  };
}

} // namespace gradfuse::composite
