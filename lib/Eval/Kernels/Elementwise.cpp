// Each op widens a chunk of its operands, computes in the wide type, and rounds once as it stores.
#include "Kernels/Arithmetic.h"
#include "Kernels/Kernels.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Tensor/Elements.h"

#include <algorithm>
#include <cmath>
#include <functional>

namespace gradfuse::kernels {
namespace {

/// Some elements of each operand. The result replaces those of the first.
template <class T> struct Chunk {
  template <class Function> void map(Function function) {
    for (std::int64_t i = 0; i < count; ++i)
      values[0][i] = function(values[0][i]);
  }
  template <class Function> void zip(Function function) {
    for (std::int64_t i = 0; i < count; ++i)
      values[0][i] = function(values[0][i], values[1][i]);
  }
  void select() {
    for (std::int64_t i = 0; i < count; ++i)
      values[0][i] = values[0][i] != 0 ? values[1][i] : values[2][i];
  }

  std::int64_t count = 0;
  std::array<std::array<T, chunkSize>, 3> values;
};

/// The ops that mean the same for floats and integers.
template <class T> void computeCommon(Op op, Chunk<T> &chunk) {
  switch (op) {
  case Op::Add:
    return chunk.zip(plus);
  case Op::Sub:
    return chunk.zip(minus);
  case Op::Mul:
    return chunk.zip(times);
  case Op::Maximum:
    return chunk.zip(larger);
  case Op::Minimum:
    return chunk.zip(smaller);
  case Op::Equal:
    return chunk.zip(std::equal_to<>());
  case Op::NotEqual:
    return chunk.zip(std::not_equal_to<>());
  case Op::Less:
    return chunk.zip(std::less<>());
  case Op::LessEqual:
    return chunk.zip(std::less_equal<>());
  case Op::Greater:
    return chunk.zip(std::greater<>());
  case Op::GreaterEqual:
    return chunk.zip(std::greater_equal<>());
  case Op::LogicalAnd:
    return chunk.zip(std::logical_and<>());
  case Op::LogicalOr:
    return chunk.zip(std::logical_or<>());
  case Op::LogicalNot:
    return chunk.map(std::logical_not<>());
  case Op::IsNan:
    return chunk.map([](T x) { return std::isnan(x); });
  case Op::IsInf:
    return chunk.map([](T x) { return std::isinf(x); });
  case Op::IsFinite:
    return chunk.map([](T x) { return std::isfinite(x); });
  case Op::Select:
    return chunk.select();
  default:
    failInternal("{} has no kernel for its operands' dtype", opName(op));
  }
}

using RealFunction = double (*)(double);

RealFunction realFunction(Op op) {
  static constexpr auto functions = std::to_array<std::pair<Op, RealFunction>>({
      {Op::Exp, [](double x) { return std::exp(x); }},
      {Op::Expm1, [](double x) { return std::expm1(x); }},
      {Op::Log, [](double x) { return std::log(x); }},
      {Op::Log1p, [](double x) { return std::log1p(x); }},
      {Op::Sqrt, [](double x) { return std::sqrt(x); }},
      {Op::Rsqrt, [](double x) { return 1 / std::sqrt(x); }},
      {Op::Erf, [](double x) { return std::erf(x); }},
      {Op::Sin, [](double x) { return std::sin(x); }},
      {Op::Cos, [](double x) { return std::cos(x); }},
      {Op::Tan, [](double x) { return std::tan(x); }},
      {Op::Asin, [](double x) { return std::asin(x); }},
      {Op::ACos, [](double x) { return std::acos(x); }},
      {Op::Atan, [](double x) { return std::atan(x); }},
      {Op::Sinh, [](double x) { return std::sinh(x); }},
      {Op::Cosh, [](double x) { return std::cosh(x); }},
      {Op::Tanh, [](double x) { return std::tanh(x); }},
      {Op::Asinh, [](double x) { return std::asinh(x); }},
      {Op::Acosh, [](double x) { return std::acosh(x); }},
      {Op::Atanh, [](double x) { return std::atanh(x); }},
  });
  for (const auto &[known, function] : functions)
    if (known == op)
      return function;
  return nullptr;
}

template <class T> bool isNegative(T x) {
  if constexpr (std::is_signed_v<T>)
    return x < 0;
  return false;
}

/// Whether truncating a division that left `remainder` rounded it up.
template <class T> bool roundedUp(T remainder, T divisor) {
  return remainder != 0 && isNegative(remainder) != isNegative(divisor);
}

double realFloorMod(double a, double b) {
  const double remainder = std::fmod(a, b);
  return roundedUp(remainder, b) ? remainder + b : remainder;
}

/// Through the exact remainder, as in NumPy: a / b may round up to a whole number.
double realFloorDiv(double a, double b) {
  if (b == 0)
    return a / b;
  const double remainder = std::fmod(a, b);
  return std::nearbyint((a - remainder) / b) - (roundedUp(remainder, b) ? 1 : 0);
}

void computeChunk(Op op, Chunk<double> &chunk) {
  if (const RealFunction function = realFunction(op))
    return chunk.map(function);
  switch (op) {
  case Op::Abs:
    return chunk.map([](double x) { return std::abs(x); });
  case Op::Neg:
    return chunk.map(std::negate<>());
  case Op::Sign:
    return chunk.map([](double x) { return std::isnan(x) ? x : (x > 0) - (x < 0); });
  case Op::Floor:
    return chunk.map([](double x) { return std::floor(x); });
  case Op::Rint:
  case Op::Round:
    return chunk.map([](double x) { return std::nearbyint(x); });
  case Op::Reciprocal:
    return chunk.map([](double x) { return 1 / x; });
  case Op::RealDiv:
  case Op::Div:
    return chunk.zip(std::divides<>());
  case Op::FloorDiv:
    return chunk.zip(realFloorDiv);
  case Op::Mod:
    return chunk.zip([](double a, double b) { return std::fmod(a, b); });
  case Op::FloorMod:
    return chunk.zip(realFloorMod);
  case Op::Pow:
    return chunk.zip([](double a, double b) { return std::pow(a, b); });
  case Op::Atan2:
    return chunk.zip([](double a, double b) { return std::atan2(a, b); });
  default:
    return computeCommon(op, chunk);
  }
}

template <class T> bool isMinusOne(T x) { return isNegative(x) && x == T(-1); }

template <class T> T wholeQuotient(T a, T b) {
  if (b == 0)
    return 0;
  return isMinusOne(b) ? minus(T{0}, a) : a / b;
}

template <class T> T wholeRemainder(T a, T b) { return b == 0 || isMinusOne(b) ? 0 : a % b; }

template <class T> T wholePower(T base, T exponent) {
  if (isNegative(exponent) && base != 1 && !isMinusOne(base))
    return 0;
  T power = 1;
  for (auto bits = static_cast<std::uint64_t>(exponent); bits != 0; bits >>= 1) {
    if (bits & 1)
      power = times(power, base);
    base = times(base, base);
  }
  return power;
}

/// A shift by any other count moves every bit out.
bool isShiftCount(std::uint64_t count) { return count < 64; }

template <class T> void computeChunk(Op op, Chunk<T> &chunk) {
  switch (op) {
  case Op::Floor:
  case Op::Rint:
  case Op::Round:
    return;
  case Op::Abs:
    return chunk.map([](T x) { return isNegative(x) ? minus(T{0}, x) : x; });
  case Op::Neg:
    return chunk.map([](T x) { return minus(T{0}, x); });
  case Op::Sign:
    return chunk.map([](T x) { return (x > 0) - isNegative(x); });
  case Op::RealDiv:
  case Op::Div:
    return chunk.zip(wholeQuotient<T>);
  case Op::FloorDiv:
    return chunk.zip(
        [](T a, T b) { return wholeQuotient(a, b) - roundedUp(wholeRemainder(a, b), b); });
  case Op::Mod:
    return chunk.zip(wholeRemainder<T>);
  case Op::FloorMod:
    return chunk.zip([](T a, T b) {
      const T remainder = wholeRemainder(a, b);
      return roundedUp(remainder, b) ? remainder + b : remainder;
    });
  case Op::Pow:
    return chunk.zip(wholePower<T>);
  case Op::Invert:
    return chunk.map(std::bit_not<>());
  case Op::BitwiseAnd:
    return chunk.zip(std::bit_and<>());
  case Op::BitwiseOr:
    return chunk.zip(std::bit_or<>());
  case Op::BitwiseXor:
    return chunk.zip(std::bit_xor<>());
  case Op::LeftShift:
    return chunk.zip([](std::uint64_t a, T b) { return isShiftCount(b) ? a << b : 0; });
  case Op::RightShift:
    return chunk.zip([](T a, T b) { return isShiftCount(b) ? a >> b : -T{isNegative(a)}; });
  default:
    return computeCommon(op, chunk);
  }
}

template <class T> void computeInChunks(const Call &call, const Tensor &result) {
  llvm::SmallVector<RunCursor, 3> cursors;
  for (const Tensor &operand : call.operands)
    cursors.emplace_back(StridedView::broadcast(operand.shape(), result.shape()));
  Chunk<T> chunk;
  for (std::int64_t done = 0; done < result.size(); done += chunk.count) {
    chunk.count = std::min(chunkSize, result.size() - done);
    for (std::size_t operand = 0; operand < cursors.size(); ++operand) {
      for (std::int64_t loaded = 0; loaded < chunk.count;) {
        const Run run = cursors[operand].next(chunk.count - loaded);
        loadRun(call[operand], run, chunk.values.at(operand).data() + loaded);
        loaded += run.count;
      }
    }
    computeChunk(call.op, chunk);
    storeRun(result, done, llvm::ArrayRef<T>(chunk.values[0].data(), chunk.count));
  }
}

} // namespace

Tensor elementwise(const Call &call) {
  Tensor result(call.result());
  withWideType(call.operands.back().dtype(), [&]<class T>(T) { computeInChunks<T>(call, result); });
  return result;
}

} // namespace gradfuse::kernels
