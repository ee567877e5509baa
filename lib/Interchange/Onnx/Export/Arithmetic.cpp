// Formulas for elementwise ops.
#include "Onnx/Export/Formulas.h"
#include "Onnx/Export/RealFunctions.h"
#include "Onnx/Export/Spellings.h"

namespace gradfuse::onnx::exporting {
namespace {

Expr differs(Operand a, Operand b) { return logicalNot(equal(a, b)); }

/// Runtimes stop at an integer division by zero, and at the lowest value over -1.
Expr wholeQuotient(Expr a, Expr b) {
  const Expr isZero = equal(b, 0);
  if (isUnsigned(b.dtype()))
    return where(isZero, 0, a / where(isZero, 1, b));
  const Expr isSmall = logicalOr(isZero, equal(b, -1));
  return where(isSmall, a * b, a / where(isSmall, 1, b));
}

/// onnxruntime's Mod takes integers through float64, which loses the low bits of large ones.
Expr truncatedRemainder(Expr a, Expr b) {
  if (isFloat(a.dtype()))
    return binary(Op::Mod, a, b);
  return where(equal(b, 0), 0, a - wholeQuotient(a, b) * b);
}

Expr flooredDivision(Op op, Expr a, Expr b) {
  const Expr rest = truncatedRemainder(a, b);
  const Expr wasRoundedUp = logicalAnd(differs(rest, 0), differs(less(rest, 0), less(b, 0)));
  if (op == Op::FloorMod)
    return where(wasRoundedUp, rest + b, rest);
  const Expr excess = cast(wasRoundedUp, a.dtype());
  if (!isFloat(a.dtype()))
    return wholeQuotient(a, b) - excess;
  return where(equal(b, 0), a / b, unary(Op::Rint, (a - rest) / b) - excess);
}

/// By repeated squaring, since onnxruntime's Pow takes integers through float64.
Expr wholePower(Expr base, Expr exponent) {
  const DType dtype = base.dtype();
  const Literal *known = base.builder().graph().constantOf(exponent);
  const std::int64_t mayBeSet = known && known->isSplat() ? known->integerAt(0) : -1;
  Expr power = fullLike(base, 1), square = base;
  for (std::size_t bit = 0; bit < 8 * byteWidth(dtype); ++bit, square = square * square) {
    const auto mask = static_cast<std::int64_t>(std::uint64_t{1} << bit);
    const Expr bits = base.builder().constant(Literal::ofIntegers(dtype, {}, {mask}));
    if (bit == 0 || (mayBeSet & mask) != 0)
      power = where(equal(binary(Op::BitwiseAnd, exponent, bits), 0), power, power * square);
  }
  return where(logicalAnd(less(exponent, 0), differs(abs(base), 1)), 0, power);
}

/// ONNX shifts only unsigned numbers, by less than their width.
Expr shifted(Op op, Expr x, Expr count) {
  const Expr steps = cast(count, DType::UInt64);
  const Expr fill =
      op == Op::RightShift ? -cast(less(x, 0), x.dtype()) : x.builder().scalar(x.dtype(), 0);
  const Expr bits = cast(binary(Op::BitwiseXor, x, fill), DType::UInt64);
  const Expr moved = cast(binary(op, bits, binary(Op::BitwiseAnd, steps, 63)), x.dtype());
  return binary(Op::BitwiseXor, where(less(steps, 64), moved, 0), fill);
}

Expr ofIntegers(Op op, Expr x, Expr y) {
  switch (op) {
  case Op::Floor:
  case Op::Rint:
  case Op::Round:
    return x;
  case Op::IsNan:
  case Op::IsInf:
  case Op::IsFinite:
    return x.builder().splat(DType::Bool, x.shape(), op == Op::IsFinite ? 1 : 0);
  case Op::RealDiv:
  case Op::Div:
    return wholeQuotient(x, y);
  case Op::Mod:
    return truncatedRemainder(x, y);
  case Op::Pow:
    return wholePower(x, y);
  case Op::LeftShift:
  case Op::RightShift:
    return shifted(op, x, y);
  default:
    return {};
  }
}

} // namespace

Exprs arithmeticFormula(const FormulaCall &call) {
  if (opInfo(call.op).kind != OpKind::Elementwise)
    return {};
  if (call.op == Op::NotEqual)
    return {differs(call.in[0], call.in[1])};
  // The whole formula runs in the wide type, so that it rounds or wraps once.
  const auto widened = [](Expr x) { return cast(x, *computingType(Takes::Ordered, x.dtype())); };
  const Expr x = widened(call.in.front()), y = widened(call.in.back());
  if (call.op == Op::FloorDiv || call.op == Op::FloorMod)
    return {flooredDivision(call.op, x, y)};
  const Expr result = isFloat(x.dtype()) ? realFunction(call.op, x, y) : ofIntegers(call.op, x, y);
  return result ? Exprs{result} : Exprs();
}

} // namespace gradfuse::onnx::exporting
