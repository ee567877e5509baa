#include "Common/Activations.h"

namespace gradfuse::importing {

Expr exponentialLinear(Expr x, double alpha, double width) {
  const Expr isPositive = greater(x, 0);
  const Expr negative = where(isPositive, 0, x);
  return where(isPositive, x, unary(Op::Expm1, width == 1 ? negative : negative / width) * alpha);
}

Expr scaledExponentialLinear(Expr x) { return exponentialLinear(x, seluAlpha) * seluScale; }

Expr hardSigmoid(Expr x, double alpha, double beta) {
  const Expr line = x * alpha + beta;
  return where(lessEqual(line, 0), 0, where(greaterEqual(line, 1), 1, line));
}

Expr hardSigmoid(Expr x) { return hardSigmoid(x, 1.0 / 6, 0.5); }
Expr hardSwish(Expr x) { return x * hardSigmoid(x); }
Expr silu(Expr x) { return x * sigmoid(x); }
Expr mish(Expr x) { return x * tanh(unary(Op::Softplus, x)); }

Expr softsign(Expr x) { return x / (abs(x) + 1); }

Expr logSigmoid(Expr x) { return -unary(Op::Softplus, -x); }

Expr gelu(Expr x, bool byTanh) {
  return x.builder().create(Op::GeLU, {x}, {{attr::approximate, byTanh}});
}

Expr leakyRelu(Expr x, double slope) { return where(greater(x, 0), x, x * slope); }

Expr parametricRelu(Expr x, Expr slopes) {
  return where(greater(x, 0), x,
               x * (x.rank() < 2 ? reshape(slopes, {}) : alongAxis(slopes, 1, x.rank())));
}

Expr scaledSoftplus(Expr x, double beta, double threshold) {
  return where(greater(x * beta, threshold), x, unary(Op::Softplus, x * beta) / beta);
}

Expr shrink(Expr x, double limit, bool isSoft) {
  return where(lessEqual(abs(x), limit), 0, isSoft ? x - unary(Op::Sign, x) * limit : x);
}

} // namespace gradfuse::importing
