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

Expr logAddExp(Expr a, Expr b) {
  // Two equal infinities have no difference.
  const Expr isTie = equal(a, b), gap = where(isTie, 0, a) - where(isTie, 0, b);
  return maximum(a, b) + unary(Op::Log1p, exp(-abs(gap)));
}

} // namespace gradfuse::importing
