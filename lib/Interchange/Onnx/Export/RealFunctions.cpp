#include "Onnx/Export/RealFunctions.h"

#include "gradfuse/IR/Math.h"

#include <cmath>
#include <numbers>
#include <vector>

namespace gradfuse::onnx::exporting {
namespace {

/// Dividing by the logarithm cancels the rounding of exp(x), as Kahan showed.
Expr expMinusOne(Expr x) {
  const Expr u = exp(x);
  return where(equal(u, 1), x, where(less(abs(x), 1), (u - 1) * (x / log(u)), u - 1));
}

Expr logOfOnePlus(Expr x) {
  const Expr u = x + 1;
  return where(equal(u, 1), x, where(equal(u, x), log(u), log(u) * (x / (u - 1))));
}

/// For float64, one step of correction from the angle in float32.
Expr arcTangent(Expr x) {
  const Expr rough = cast(unary(Op::Atan, cast(x, DType::Float32)), x.dtype());
  if (x.dtype() == DType::Float32)
    return rough;
  const Expr slope = where(greater(abs(x), 1e100), unary(Op::Sign, x) * 1e100, x);
  const Expr sine = unary(Op::Sin, rough), cosine = unary(Op::Cos, rough);
  return rough + (slope * cosine - sine) / (cosine + slope * sine);
}

Expr angleOf(Expr y, Expr x) {
  // The reciprocal shows the sign of a zero.
  const auto hasSign = [](Expr v) { return logicalOr(less(v, 0), less(1 / v, 0)); };
  const Expr tied = cast(greater(abs(x), 0), x.dtype());
  const Expr acute = arcTangent(where(equal(abs(y), abs(x)), tied, abs(y) / abs(x)));
  const Expr angle = where(hasSign(x), std::numbers::pi - acute, acute);
  return where(hasSign(y), -angle, angle);
}

/// erf(x) is 2 / pi times the integral of exp(-t^2) sin(2 x t) / t from 0 on. With this step the
/// trapezoid rule is exact to float64, up to where erf rounds to 1.
Expr errorFunction(Expr x) {
  constexpr double step = 0.25, reach = 6;
  constexpr std::int64_t terms = 24;
  std::vector<double> frequencies, weights;
  for (std::int64_t n = 1; n <= terms; ++n) {
    frequencies.push_back(2 * n * step);
    weights.push_back(std::exp(-n * n * step * step) / n);
  }
  const auto table = [&](const std::vector<double> &values) {
    return x.builder().constant(Literal::ofDoubles(DType::Float64, {terms}, values));
  };
  const Expr waves = unary(Op::Sin, reshape(x, {x.type().elements(), 1}) * table(frequencies));
  const Expr sum = reshape(reduceSum(waves * table(weights), {1}, false), x.shape());
  return where(greater(abs(x), reach), unary(Op::Sign, x),
               (x * step + sum) * (2 / std::numbers::pi));
}

/// Beyond this a square swallows 1, and may overflow.
constexpr double hugeArgument = 1e8;

Expr ofFloat64(Op op, Expr x) {
  const Expr size = abs(x), sign = unary(Op::Sign, x);
  // Squaring the root keeps half of exp(size) finite for as long as it can be.
  const Expr root = exp(size * 0.5), growing = root * 0.5 * root, fading = 0.25 / growing;
  const Expr logOfTwice = log(size) + std::numbers::ln2;
  switch (op) {
  case Op::Erf:
    return errorFunction(x);
  case Op::Tan:
    return unary(Op::Sin, x) / unary(Op::Cos, x);
  case Op::Atan:
    return arcTangent(x);
  case Op::Asin:
    return arcTangent(x / sqrt((1 - x) * (1 + x)));
  case Op::ACos:
    return 2 * arcTangent(sqrt((1 - x) / (1 + x)));
  case Op::Sinh:
    return where(less(size, 1), (expMinusOne(x) - expMinusOne(-x)) * 0.5,
                 sign * (growing - fading));
  case Op::Cosh:
    return growing + fading;
  case Op::Asinh:
    return sign * where(greater(size, hugeArgument), logOfTwice,
                        logOfOnePlus(size + x * x / (1 + sqrt(1 + x * x))));
  case Op::Acosh:
    return where(greater(x, hugeArgument), logOfTwice,
                 logOfOnePlus(x - 1 + sqrt(x - 1) * sqrt(x + 1)));
  case Op::Atanh:
    return sign * 0.5 * logOfOnePlus(2 * size / (1 - size));
  default:
    return {};
  }
}

} // namespace

Expr realFunction(Op op, Expr x, Expr y) {
  switch (op) {
  case Op::Round:
    return unary(Op::Rint, x);
  case Op::IsFinite:
    return less(abs(x), INFINITY);
  case Op::Rsqrt:
    return unary(Op::Reciprocal, sqrt(x));
  case Op::Expm1:
    return expMinusOne(x);
  case Op::Log1p:
    return logOfOnePlus(x);
  case Op::Atan2:
    return angleOf(x, y);
  default:
    return x.dtype() == DType::Float64 ? ofFloat64(op, x) : Expr();
  }
}

} // namespace gradfuse::onnx::exporting
