// Arithmetic, comparisons and logic. Binary ops go by position, so Python's operators fit too.
#include "Torch/Importers.h"

#include "Common/Functions.h"
#include "Torch/Interpreter.h"
#include "Torch/Ops/Shared.h"
#include <cmath>
#include <numbers>

namespace gradfuse::torch {
namespace {

Results importUnary(const Call &call) { return unary(call.mainOp(), call.input()); }
Results importBinary(const Call &call) {
  return binary(call.mainOp(), call.input(0), call.input(1));
}

Results importRounding(const Call &call) {
  const Expr x = call.input();
  const double scale = std::pow(10, call.real("decimals", 0));
  if (!isFloat(x.dtype()))
    return x;
  return scale == 1 ? unary(call.mainOp(), x) : unary(call.mainOp(), x * scale) / scale;
}

Expr truncate(Expr x) {
  return isFloat(x.dtype()) ? where(less(x, 0), unary(Op::Ceil, x), unary(Op::Floor, x)) : x;
}

Expr scaled(const Call &call, Key key, Key factor) {
  return call.has(factor) ? call.input(key) * call.input(factor) : call.input(key);
}

Results importDivide(const Call &call) {
  const std::string_view mode = call.text("rounding_mode");
  if (mode == "floor")
    return binary(Op::FloorDiv, call.input(0), call.input(1));
  const Expr quotient = call.input(0) / call.input(1);
  return mode.empty() ? quotient : truncate(quotient);
}

Results importPower(const Call &call) {
  const Expr base = call.input(0);
  const double known = call.op() == "sqrt" ? 0.5 : call.isTensor(1) ? 0 : call.real(1);
  // A norm has the gradient zero at zero, and the root that decomposition makes of it has NaN.
  const llvm::StringRef former = call.formerOp();
  if (known > 0 && known < 1 && !former.empty() && !former.contains("pow") &&
      !former.contains("sqrt"))
    return root(base, 1 / known);
  return known == 2     ? unary(Op::Square, base)
         : known == 0.5 ? sqrt(base)
                        : pow(base, call.input(1));
}

Results importComparison(const Call &call) {
  const DType common = call.commonType(0, 1), dtype = common == DType::Bool ? DType::Int32 : common;
  return binary(call.mainOp(), call.operand(0, dtype), call.operand(1, dtype));
}

Results importFloatTest(const Call &call) {
  const Expr x = call.self();
  if (!isFloat(x.dtype()))
    return call.builder().splat(DType::Bool, x.shape(), call.mainOp() == Op::IsFinite ? 1 : 0);
  if (call.op() == "isposinf" || call.op() == "isneginf")
    return equal(x, call.op() == "isposinf" ? HUGE_VAL : -HUGE_VAL);
  return unary(call.mainOp(), x);
}

Results importIsClose(const Call &call) {
  const DType dtype =
      isFloat(call.self().dtype()) ? widenHalf(call.self().dtype()) : DType::Float32;
  return isClose(call.operand(0, dtype), call.operand(1, dtype), call.real("rtol", 1e-5),
                 call.real("atol", 1e-8), call.flag("equal_nan"));
}

Results importLogic(const Call &call) {
  const Op op = call.mainOp();
  const bool isBitwise = !call.op().starts_with("logical") && call.result().dtype != DType::Bool;
  const DType dtype = isBitwise ? call.result().dtype : DType::Bool;
  if (op == Op::Invert)
    return unary(isBitwise ? op : Op::LogicalNot, call.operand(0, dtype));
  const Op onTruths = op == Op::BitwiseAnd  ? Op::LogicalAnd
                      : op == Op::BitwiseOr ? Op::LogicalOr
                                            : Op::NotEqual;
  return binary(isBitwise ? op : onTruths, call.operand(0, dtype), call.operand(1, dtype));
}

Results importClamp(const Call &call) {
  Expr x = call.input();
  for (const auto &[key, op] : {std::pair("min", Op::Maximum), std::pair("max", Op::Minimum)})
    if (call.has(key))
      x = clampAt(call, op, x, call.input(key), call.isTensor(key));
  return x;
}

/// A NaN loses.
Results importLenientExtremum(const Call &call) {
  const Expr a = call.input(0), b = call.input(1);
  return where(logicalOr(binary(call.mainOp(), a, b), notEqual(b, b)), a, b);
}

Results importNanToNum(const Call &call) {
  const Expr x = call.self();
  if (!isFloat(x.dtype()))
    return x;
  const double largest = largestFinite(x.dtype());
  return replaceNonFinite(x, call.real("nan", 0), call.real("posinf", largest),
                          call.real("neginf", -largest));
}

Results importLogit(const Call &call) {
  const double margin = call.real("eps", 0);
  const Expr x = call.has("eps") ? clip(call.input(), margin, 1 - margin) : call.input();
  return log(x / (1 - x));
}

Results importAddProduct(const Call &call) {
  return call.input() +
         binary(call.mainOp(), scaled(call, "tensor1", "value"), call.input("tensor2"));
}

Results importTimesLog(const Call &call) {
  return timesLog(call.mainOp(), call.input(0), call.input(1));
}

} // namespace

Expr clampAt(const Call &call, Op extremum, Expr x, Operand bound, bool isTensor) {
  const bool isLower = extremum == Op::Maximum;
  if (call.interpreter().context().clampPassesBounds)
    return where(binary(isLower ? Op::Less : Op::Greater, x, bound), bound, x);
  // At a tie, x shares the gradient with a tensor, and gets none beside a number.
  return isTensor ? binary(extremum, x, bound)
                  : where(binary(isLower ? Op::LessEqual : Op::GreaterEqual, x, bound), bound, x);
}

OpRows elementwiseOps() {
  using R = Results;
  using std::numbers::ln10, std::numbers::ln2, std::numbers::pi;
  return {
      {"abs absolute", importUnary, Op::Abs},
      {"neg negative", importUnary, Op::Neg},
      {"sign sgn", importUnary, Op::Sign},
      {"exp", importUnary, Op::Exp},
      {"expm1 special_expm1", importUnary, Op::Expm1},
      {"log", importUnary, Op::Log},
      {"log1p special_log1p", importUnary, Op::Log1p},
      {"sqrt", importPower, Op::Sqrt},
      {"rsqrt", importUnary, Op::Rsqrt},
      {"square", importUnary, Op::Square},
      {"reciprocal", importUnary, Op::Reciprocal},
      {"erf special_erf", importUnary, Op::Erf},
      {"sin", importUnary, Op::Sin},
      {"cos", importUnary, Op::Cos},
      {"tan", importUnary, Op::Tan},
      {"asin arcsin", importUnary, Op::Asin},
      {"acos arccos", importUnary, Op::ACos},
      {"atan arctan", importUnary, Op::Atan},
      {"sinh", importUnary, Op::Sinh},
      {"cosh", importUnary, Op::Cosh},
      {"tanh", importUnary, Op::Tanh},
      {"asinh arcsinh", importUnary, Op::Asinh},
      {"acosh arccosh", importUnary, Op::Acosh},
      {"atanh arctanh", importUnary, Op::Atanh},
      {"relu", importUnary, Op::ReLU},
      {"sigmoid special_expit", importUnary, Op::Sigmoid},
      {"floor", importRounding, Op::Floor},
      {"ceil", importRounding, Op::Ceil},
      {"round", importRounding, Op::Rint},
      {"trunc fix", [](const Call &c) -> R { return truncate(c.input()); }, Op::Floor},
      {"frac", [](const Call &c) -> R { return c.input() - truncate(c.input()); }, Op::Floor},
      {"exp2 special_exp2", [](const Call &c) -> R { return pow(2, c.input()); }, Op::Pow},
      {"log2", [](const Call &c) -> R { return log(c.input()) / ln2; }, Op::Log},
      {"log10", [](const Call &c) -> R { return log(c.input()) / ln10; }, Op::Log},
      {"deg2rad", [](const Call &c) -> R { return c.input() * (pi / 180); }, Op::Mul},
      {"rad2deg", [](const Call &c) -> R { return c.input() * (180 / pi); }, Op::Mul},
      {"erfc special_erfc", [](const Call &c) -> R { return complementOfErf(c.input()); }, Op::Erf},
      {"sinc special_sinc", [](const Call &c) -> R { return sinc(c.input()); }, Op::Sin},
      {"logit special_logit", importLogit, Op::Log},
      {"nan_to_num", importNanToNum, Op::Select},

      {"add", [](const Call &c) -> R { return c.input() + scaled(c, 1, "alpha"); }, Op::Add},
      {"sub subtract", [](const Call &c) -> R { return c.input() - scaled(c, 1, "alpha"); },
       Op::Sub},
      {"rsub", [](const Call &c) -> R { return c.input(1) - scaled(c, 0, "alpha"); }, Op::Sub},
      {"mul multiply", importBinary, Op::Mul},
      {"div divide true_divide truediv", importDivide, Op::RealDiv},
      {"floor_divide floordiv", importBinary, Op::FloorDiv},
      {"remainder mod", importBinary, Op::FloorMod},
      {"fmod", importBinary, Op::Mod},
      {"pow float_power", importPower, Op::Pow},
      {"atan2 arctan2", importBinary, Op::Atan2},
      {"maximum sym_max", importBinary, Op::Maximum},
      {"minimum sym_min", importBinary, Op::Minimum},
      {"fmax", importLenientExtremum, Op::GreaterEqual},
      {"fmin", importLenientExtremum, Op::LessEqual},
      {"hypot",
       [](const Call &c) -> R { return sqrt(c.input(0) * c.input(0) + c.input(1) * c.input(1)); },
       Op::Sqrt},
      {"logaddexp", [](const Call &c) -> R { return logAddExp(c.input(0), c.input(1)); },
       Op::Log1p},
      {"xlogy special_xlogy", importTimesLog, Op::Log},
      {"special_xlog1py", importTimesLog, Op::Log1p},
      {"addcmul", importAddProduct, Op::Mul},
      {"addcdiv", importAddProduct, Op::RealDiv},
      {"lerp",
       [](const Call &c) -> R { return c.input(0) + c.input(2) * (c.input(1) - c.input(0)); },
       Op::Mul},
      {"clamp clip clamp_min clamp_max", importClamp, Op::Select},

      {"eq", importComparison, Op::Equal},
      {"ne not_equal", importComparison, Op::NotEqual},
      {"lt less", importComparison, Op::Less},
      {"le less_equal", importComparison, Op::LessEqual},
      {"gt greater", importComparison, Op::Greater},
      {"ge greater_equal", importComparison, Op::GreaterEqual},
      {"isnan", importFloatTest, Op::IsNan},
      {"isinf isposinf isneginf", importFloatTest, Op::IsInf},
      {"isfinite", importFloatTest, Op::IsFinite},
      {"isclose", importIsClose, Op::LessEqual},
      {"logical_not bitwise_not sym_not", importLogic, Op::Invert},
      {"logical_and bitwise_and __and__ and_", importLogic, Op::BitwiseAnd},
      {"logical_or bitwise_or __or__ or_", importLogic, Op::BitwiseOr},
      {"logical_xor bitwise_xor __xor__", importLogic, Op::BitwiseXor},
      {"bitwise_left_shift __lshift__", importBinary, Op::LeftShift},
      {"bitwise_right_shift __rshift__", importBinary, Op::RightShift},
      {"where",
       [](const Call &c) -> R {
         return where(c.operand(0, DType::Bool), c.inResultType(1), c.inResultType(2));
       },
       Op::Select},
      {"masked_fill",
       [](const Call &c) -> R {
         return where(c.operand(1, DType::Bool), c.inResultType(2), c.self());
       },
       Op::Select},
  };
}

} // namespace gradfuse::torch
