#include "Common/Functions.h"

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

} // namespace gradfuse::importing
