// Expm1 and Erf from the primitives that every process of AKG has.
#include "gradfuse/Backends/MindSpore.h"

#include "gradfuse/IR/Math.h"

#include <llvm/ADT/STLExtras.h>

#include <numbers>

namespace gradfuse::target {
namespace {

/// Below this size, the closed forms lose digits to cancellation, and a series takes over.
constexpr double seriesBound = 0.5;

/// x * (c[0] + t * (c[1] + t * ...))
Expr timesPolynomial(Expr x, Expr t, llvm::ArrayRef<double> coefficients) {
  Expr sum = t * coefficients.back();
  for (const double coefficient : llvm::reverse(coefficients.drop_front().drop_back()))
    sum = (sum + coefficient) * t;
  return (sum + coefficients.front()) * x;
}

Expr expm1(Expr x) {
  const Expr series = timesPolynomial(
      x, x, {1, 1.0 / 2, 1.0 / 6, 1.0 / 24, 1.0 / 120, 1.0 / 720, 1.0 / 5040, 1.0 / 40320});
  return where(less(abs(x), seriesBound), series, exp(x) - 1);
}

Expr erf(Expr x) {
  const Expr size = abs(x);
  const Expr square = x * x;
  const Expr series = timesPolynomial(x * (2 * std::numbers::inv_sqrtpi), square,
                                      {1, -1.0 / 3, 1.0 / 10, -1.0 / 42, 1.0 / 216, -1.0 / 1320});
  // Abramowitz and Stegun's formula 7.1.26, which is off by at most 1.5e-7.
  const Expr t = 1 / (size * 0.3275911 + 1);
  const Expr tail =
      timesPolynomial(t, t, {0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429});
  const Expr positive = 1 - tail * exp(-square);
  return where(less(size, seriesBound), series, where(less(x, 0), -positive, positive));
}

} // namespace

Expr expandSpecialFunction(const Operation &operation, llvm::ArrayRef<Expr> operands) {
  const DType dtype = operands[0].dtype();
  if ((operation.op != Op::Expm1 && operation.op != Op::Erf) || widenHalf(dtype) != DType::Float32)
    return {};
  return cast((operation.op == Op::Erf ? erf : expm1)(widenHalf(operands[0])), dtype);
}

} // namespace gradfuse::target
