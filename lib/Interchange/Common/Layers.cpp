#include "Common/Layers.h"

#include "Common/Sliding.h"

namespace gradfuse::importing {

Expr exponentialLinear(Expr x, double alpha, double width) {
  const Expr isPositive = greater(x, 0);
  const Expr negative = where(isPositive, 0, x);
  return where(isPositive, x, unary(Op::Expm1, width == 1 ? negative : negative / width) * alpha);
}

Expr hardSigmoid(Expr x, double alpha, double beta) {
  const Expr line = x * alpha + beta;
  return where(lessEqual(line, 0), 0, where(greaterEqual(line, 1), 1, line));
}

Expr layerNorm(Expr x, std::int64_t axis, double epsilon, Expr gamma, Expr beta) {
  const Shape shape(x.shape().begin() + axis, x.shape().end());
  const auto operand = [&](Expr given, double neutral) {
    return given ? broadcastTo(cast(given, x.dtype()), shape)
                 : x.builder().splat(x.dtype(), shape, neutral);
  };
  return x.builder().create(Op::LayerNorm, {x, operand(gamma, 1), operand(beta, 0)},
                            {{attr::axis, axis}, {attr::epsilon, epsilon}});
}

Expr maxPool(Expr x, const Attrs &attrs) {
  const Op op = x.rank() == 5 ? Op::MaxPool3D : Op::MaxPool;
  return lowerLike(x.builder().create(op, {raiseLine(x)}, attrs), x);
}

Expr averagePool(Expr x, const Attrs &attrs) {
  const Op op = x.rank() == 5 ? Op::AvgPool3D : Op::AvgPool;
  return lowerLike(x.builder().create(op, {raiseLine(x)}, attrs), x);
}

} // namespace gradfuse::importing
