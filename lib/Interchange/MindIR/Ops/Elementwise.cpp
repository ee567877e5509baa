// Arithmetic, comparisons and casts.
#include "MindIR/Importers.h"

#include <limits>
#include <numbers>

namespace gradfuse::mindir {
namespace {

Value importUnary(const Call &call) { return unary(call.mainOp(), call.tensor(0)); }

Value importRealFunction(const Call &call) { return unary(call.mainOp(), call.floats(0)); }

Value importBinary(const Call &call) {
  const auto [a, b] = call.promoted();
  return binary(call.mainOp(), a, b);
}

Value importLogical(const Call &call) {
  return binary(call.mainOp(), call.tensor(0, DType::Bool), call.tensor(1, DType::Bool));
}

/// On bools, a sum is "or" and a product "and". The third input scales the second.
Value importArithmetic(const Call &call) {
  const auto [a, b] = call.promoted();
  const DType dtype = a.dtype() == DType::Bool ? DType::Int32 : a.dtype();
  const double alpha = call.setting(2, "alpha").real(1);
  const Expr scaled = alpha == 1 ? cast(b, dtype) : cast(b, dtype) * alpha;
  return cast(binary(call.mainOp(), cast(a, dtype), scaled), a.dtype());
}

/// Releases differ on whether the quotient of integers is a float.
Value importDivision(const Call &call) {
  const auto [a, b] = call.promoted();
  const DType dtype = call.resultDType(a.dtype());
  return cast(a, dtype) / cast(b, dtype);
}

Expr truncated(Expr x) {
  return isFloat(x.dtype()) ? unary(Op::Sign, x) * unary(Op::Floor, abs(x)) : x;
}

Value importTruncatedDivision(const Call &call) {
  const auto [a, b] = call.promoted();
  return truncated(a / b);
}

Value importRoundedDivision(const Call &call) {
  const std::string_view mode =
      call.setting(2, "rounding_mode").choice({"none", "trunc", "floor"}, "none");
  if (mode == "none")
    return importDivision(call);
  return mode == "trunc" ? importTruncatedDivision(call) : importBinary(call);
}

Value importDivNoNan(const Call &call) {
  const auto [a, b] = call.promoted();
  return where(equal(b, 0), 0, a / where(equal(b, 0), 1, b));
}

Value importXlogy(const Call &call) {
  const auto [a, b] = call.promoted();
  return a * log(where(logicalAnd(equal(a, 0), lessEqual(b, 0)), 1, b));
}

Value importRounding(const Call &call) {
  const Expr x = call.tensor(0);
  if (call.setting(1, "decimals").integer(0) != 0)
    fail("rounding to decimals is not supported; scale the input and round to integers");
  return isFloat(x.dtype()) ? unary(call.mainOp(), x) : x;
}

Value importClamp(const Call &call) {
  const Expr x = call.tensor(0, call.resultDType(call.tensor(0).dtype()));
  const Expr low = call.optionalTensor(1, x.dtype()), high = call.optionalTensor(2, x.dtype());
  if (low && high)
    return clip(x, low, high);
  if (low)
    return where(less(x, low), low, x);
  return high ? where(greater(x, high), high, x) : x;
}

Value importSelect(const Call &call) {
  const auto [a, b] = call.promoted(1, 2);
  return where(call.tensor(0, DType::Bool), a, b);
}

Value importMaskedFill(const Call &call) {
  const Expr x = call.tensor(0);
  return where(call.tensor(1, DType::Bool), call.tensor(2, x.dtype()), x);
}

Value importCast(const Call &call) {
  return call.tensor(0, call.setting(1, "dst_type").dtype(call.resultDType(DType::Float32)));
}

/// x + value * (a op b).
Value importAddScaled(const Call &call) {
  const Expr x = call.tensor(0);
  const Expr term = binary(call.mainOp(), call.tensor(1, x.dtype()), call.tensor(2, x.dtype()));
  return x + term * call.tensor(3, x.dtype());
}

Value importLerp(const Call &call) {
  const auto [start, end] = call.promoted();
  return start + (end - start) * call.tensor(2, start.dtype());
}

Value importSquaredDifference(const Call &call) {
  const auto [a, b] = call.promoted();
  return unary(Op::Square, a - b);
}

Value importLogAddExp(const Call &call) {
  const auto [a, b] = call.promoted();
  return maximum(a, b) + unary(Op::Softplus, -abs(a - b));
}

double largestFinite(DType dtype) {
  if (isHalf(dtype))
    return dtype == DType::Float16 ? 0x1.ffcp15 : 0x1.fep127;
  return dtype == DType::Float32 ? std::numeric_limits<float>::max()
                                 : std::numeric_limits<double>::max();
}

Value importNanToNum(const Call &call) {
  const Expr x = call.tensor(0);
  if (!isFloat(x.dtype()))
    return x;
  const double largest = largestFinite(x.dtype());
  const Expr high = fullLike(x, call.setting(2, "posinf").real(largest));
  const Expr bound = where(greater(x, 0), high, call.setting(3, "neginf").real(-largest));
  return where(unary(Op::IsNan, x), call.setting(1, "nan").real(0),
               where(unary(Op::IsInf, x), bound, x));
}

/// A negative eps leaves x as it is.
Value importLogit(const Call &call) {
  const double least = call.setting(1, "eps").real(-1);
  const Expr x = least < 0 ? call.floats(0) : clip(call.floats(0), least, 1 - least);
  return log(x / (1 - x));
}

} // namespace

OpRows elementwiseOps() {
  return {
      {"Abs", importUnary, Op::Abs},
      {"Neg", importUnary, Op::Neg},
      {"Sign", importUnary, Op::Sign},
      {"Square", importUnary, Op::Square},
      {"Invert", importUnary, Op::Invert},
      {"StopGradient stop_gradient", importUnary, Op::StopGradient},
      {"Floor", importRounding, Op::Floor},
      {"Ceil", importRounding, Op::Ceil},
      {"Round Rint", importRounding, Op::Rint},
      {"Trunc", [](const Call &call) -> Value { return truncated(call.tensor(0)); }, Op::Floor},
      {"Exp", importRealFunction, Op::Exp},
      {"Expm1", importRealFunction, Op::Expm1},
      {"Log", importRealFunction, Op::Log},
      {"Log1p", importRealFunction, Op::Log1p},
      {"Sqrt", importRealFunction, Op::Sqrt},
      {"Rsqrt", importRealFunction, Op::Rsqrt},
      {"Reciprocal Inv", importRealFunction, Op::Reciprocal},
      {"Erf", importRealFunction, Op::Erf},
      {"Sin", importRealFunction, Op::Sin},
      {"Cos", importRealFunction, Op::Cos},
      {"Tan", importRealFunction, Op::Tan},
      {"Asin AsinExt", importRealFunction, Op::Asin},
      {"ACos AcosExt", importRealFunction, Op::ACos},
      {"Atan AtanExt", importRealFunction, Op::Atan},
      {"Sinh", importRealFunction, Op::Sinh},
      {"Cosh", importRealFunction, Op::Cosh},
      {"Tanh", importRealFunction, Op::Tanh},
      {"Asinh AsinhExt", importRealFunction, Op::Asinh},
      {"Acosh AcoshExt", importRealFunction, Op::Acosh},
      {"Atanh", importRealFunction, Op::Atanh},
      {"IsNan", importRealFunction, Op::IsNan},
      {"IsInf", importRealFunction, Op::IsInf},
      {"IsFinite", importRealFunction, Op::IsFinite},
      {"ReLU", importUnary, Op::ReLU},
      {"Sigmoid", importRealFunction, Op::Sigmoid},
      {"Softplus", importRealFunction, Op::Softplus},
      {"Erfc", [](const Call &call) -> Value { return 1 - unary(Op::Erf, call.floats(0)); },
       Op::Erf},
      {"Exp2", [](const Call &call) -> Value { return pow(2, call.floats(0)); }, Op::Pow},
      {"Log2", [](const Call &call) -> Value { return log(call.floats(0)) / std::numbers::ln2; },
       Op::Log},
      {"Log10", [](const Call &call) -> Value { return log(call.floats(0)) / std::numbers::ln10; },
       Op::Log},
      {"LogicalNot",
       [](const Call &call) -> Value { return logicalNot(call.tensor(0, DType::Bool)); },
       Op::LogicalNot},
      {"Add TensorAdd AddV2 AddExt AddScalar", importArithmetic, Op::Add},
      {"Sub SubExt SubScalar", importArithmetic, Op::Sub},
      {"Mul Muls", importArithmetic, Op::Mul},
      {"Div Divs RealDiv", importDivision, Op::RealDiv},
      {"DivMod DivMods", importRoundedDivision, Op::FloorDiv},
      {"DivNoNan", importDivNoNan, Op::RealDiv},
      {"TruncateDiv", importTruncatedDivision, Op::RealDiv},
      {"FloorDiv FloorDivScalar", importBinary, Op::FloorDiv},
      {"Mod TruncateMod FmodScalar FmodTensor", importBinary, Op::Mod},
      {"FloorMod RemainderTensorTensor RemainderTensorScalar RemainderScalarTensor", importBinary,
       Op::FloorMod},
      {"Pow PowTensorScalar PowScalarTensor", importBinary, Op::Pow},
      {"Atan2 Atan2Ext", importBinary, Op::Atan2},
      {"Maximum", importBinary, Op::Maximum},
      {"Minimum", importBinary, Op::Minimum},
      {"Equal", importBinary, Op::Equal},
      {"NotEqual", importBinary, Op::NotEqual},
      {"Less", importBinary, Op::Less},
      {"LessEqual", importBinary, Op::LessEqual},
      {"Greater", importBinary, Op::Greater},
      {"GreaterEqual GreaterEqualScalar", importBinary, Op::GreaterEqual},
      {"BitwiseAnd BitwiseAndTensor BitwiseAndScalar", importBinary, Op::BitwiseAnd},
      {"BitwiseOr BitwiseOrTensor BitwiseOrScalar", importBinary, Op::BitwiseOr},
      {"BitwiseXor BitwiseXorTensor BitwiseXorScalar", importBinary, Op::BitwiseXor},
      {"LogicalAnd", importLogical, Op::LogicalAnd},
      {"LogicalOr", importLogical, Op::LogicalOr},
      {"LogicalXor", importLogical, Op::NotEqual},
      {"Xlogy XLogYScalarSelf XLogYScalarOther", importXlogy, Op::Log},
      {"SquaredDifference", importSquaredDifference, Op::Square},
      {"LogAddExp", importLogAddExp, Op::Softplus},
      {"Addcmul AddcmulExt", importAddScaled, Op::Mul},
      {"Addcdiv AddcdivExt", importAddScaled, Op::RealDiv},
      {"Lerp LerpScalar", importLerp, Op::Add},
      {"AddN AccumulateNV2",
       [](const Call &call) -> Value {
         return call.builder().create(Op::AddN, idsOf(call.tensorList()));
       },
       Op::AddN},
      {"ClampScalar ClampTensor ClipByValue Hardtanh", importClamp, Op::ClipByValue},
      {"Select SelectV2", importSelect, Op::Select},
      {"MaskedFill MaskedFillScalar", importMaskedFill, Op::Select},
      {"Cast", importCast, Op::Cast},
      {"NanToNum", importNanToNum, Op::Select},
      {"Logit", importLogit, Op::Log},
  };
}

} // namespace gradfuse::mindir
