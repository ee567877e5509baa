#include "Common/Normalizations.h"

namespace gradfuse::importing {

Expr layerNorm(Expr x, std::int64_t axis, double epsilon, Expr gamma, Expr beta) {
  const Shape shape(x.shape().begin() + axis, x.shape().end());
  const auto operand = [&](Expr given, double neutral) {
    return given ? broadcastTo(cast(given, x.dtype()), shape)
                 : x.builder().splat(x.dtype(), shape, neutral);
  };
  return x.builder().create(Op::LayerNorm, {x, operand(gamma, 1), operand(beta, 0)},
                            {{attr::axis, axis}, {attr::epsilon, epsilon}});
}

std::pair<Expr, Expr> statisticsOf(Expr y) {
  const Exprs results = y.builder().exprs(y.builder().graph().producer(y)->results());
  return {results[1], results[2]};
}

Expr inGroups(Expr x, std::int64_t groups) {
  const std::int64_t size = elementCount(IntsRef(x.shape()).drop_front());
  return reshape(x, {x.dim(0), groups, size / requireSize("num_groups", groups)});
}

Expr scaleAndShiftChannels(Expr x, Expr scale, Expr shift) {
  if (scale)
    x = x * alongAxis(scale, 1, x.rank());
  return shift ? x + alongAxis(shift, 1, x.rank()) : x;
}

Expr inverseRootMeanSquare(Expr x, std::int64_t axis, double epsilon) {
  return rsqrt(reduceMean(absolutePower(x, 2), axisRange(axis, x.rank()), true) + epsilon);
}

Expr gradientThroughNormalization(Expr dy, Expr unit, Expr scale, std::int64_t axis) {
  const Ints axes = axisRange(axis, unit.rank());
  return (dy - reduceMean(dy, axes, true) - unit * reduceMean(dy * unit, axes, true)) * scale;
}

} // namespace gradfuse::importing
