#include "Common/Functions.h"

#include <limits>
#include <numbers>

namespace gradfuse::importing {

/// 1 - erf(x) has no digits left for a large x, where Laplace's continued fraction takes over.
Expr complementOfErf(Expr x) {
  const Expr isLarge = greater(x, 1.5), large = where(isLarge, minimum(x, 30), 1.5);
  Expr fraction = large;
  for (int term = x.dtype() == DType::Float64 ? 100 : 24; term > 0; --term)
    fraction = large + term / 2.0 / fraction;
  return where(isLarge, exp(-(large * large)) * std::numbers::inv_sqrtpi / fraction,
               1 - unary(Op::Erf, x));
}

/// Maximum and Abs would have kinks where a = b, and lose the second derivative there.
Expr logAddExp(Expr a, Expr b) {
  const Expr isFirst = greaterEqual(a, b);
  const Expr high = where(isFirst, a, b), low = where(isFirst, b, a);
  // Two equal infinities have no difference.
  const Expr isTie = logicalAnd(equal(a, b), unary(Op::IsInf, a));
  const Expr gap = where(isTie, 0, low) - where(isTie, 0, high);
  return where(isTie, maximum(a, b), high) + unary(Op::Log1p, exp(gap));
}

Expr logSumExp(Expr x, IntsRef axes, bool keepDims) {
  // The shift cancels, so it needs no gradient. An infinite one would give inf - inf.
  const Expr largest = reduce(Op::ReduceMax, unary(Op::StopGradient, x), axes, true);
  const Expr shift = where(unary(Op::IsFinite, largest), largest, 0);
  const Expr shifted = log(reduceSum(exp(x - shift), axes, keepDims));
  return shifted + reshape(shift, shifted.shape());
}

Expr timesLog(Op logarithm, Expr x, Expr y) {
  // A log that is not finite must not reach the product, or its gradient.
  const Expr hasNoFiniteLog =
      logicalOr(lessEqual(y, logarithm == Op::Log ? 0 : -1), unary(Op::IsInf, y));
  return x * unary(logarithm, where(logicalAnd(equal(x, 0), hasNoFiniteLog), 1, y));
}

Expr sinc(Expr x) {
  const Expr angle = where(equal(x, 0), 1, x * std::numbers::pi);
  return where(equal(x, 0), 1, unary(Op::Sin, angle) / angle);
}

Expr isClose(Expr a, Expr b, double relative, double absolute, bool nanEqualsNan) {
  const Expr distance = abs(a - b), isNear = lessEqual(distance, abs(b) * relative + absolute);
  const Expr holds = logicalOr(equal(a, b), logicalAnd(isNear, unary(Op::IsFinite, distance)));
  return nanEqualsNan ? logicalOr(holds, logicalAnd(unary(Op::IsNan, a), unary(Op::IsNan, b)))
                      : holds;
}

double largestFinite(DType dtype) {
  if (isHalf(dtype))
    return dtype == DType::Float16 ? 0x1.ffcp15 : 0x1.fep127;
  return dtype == DType::Float32 ? std::numeric_limits<float>::max()
                                 : std::numeric_limits<double>::max();
}

Expr replaceNonFinite(Expr x, double forNan, double forPositive, double forNegative) {
  const Expr bound = where(greater(x, 0), fullLike(x, forPositive), forNegative);
  return where(unary(Op::IsNan, x), forNan, where(unary(Op::IsInf, x), bound, x));
}

} // namespace gradfuse::importing
