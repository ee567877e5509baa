// Arithmetic, comparisons and casts.
#include "Common/Functions.h"
#include "MindIR/Importers.h"

#include <cmath>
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

Value importBitwise(const Call &call) {
  const auto [a, b] = call.promoted();
  const DType dtype = a.dtype() == DType::Bool ? DType::Int32 : a.dtype();
  return cast(binary(call.mainOp(), cast(a, dtype), cast(b, dtype)), a.dtype());
}

Value importInvert(const Call &call) {
  const Expr x = call.tensor(0);
  return x.dtype() == DType::Bool ? logicalNot(x) : unary(Op::Invert, x);
}

/// The first two inputs, promoted, and as float32 if they are integers or bools.
std::pair<Expr, Expr> realOperands(const Call &call) {
  const auto [a, b] = call.promoted();
  const DType dtype = isFloat(a.dtype()) ? a.dtype() : DType::Float32;
  return {cast(a, dtype), cast(b, dtype)};
}

Value importAtan2(const Call &call) {
  const auto [a, b] = realOperands(call);
  return binary(Op::Atan2, a, b);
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
  const auto [a, b] = realOperands(call);
  return timesLog(Op::Log, a, b);
}

Value importRounding(const Call &call) {
  const Expr x = call.tensor(0);
  const std::int64_t decimals = call.setting(1, "decimals").integer(0);
  if (decimals == 0)
    return isFloat(x.dtype()) ? unary(call.mainOp(), x) : x;
  const Expr wide = widenHalf(call.floats(0));
  const double scale = std::pow(10, std::abs(static_cast<double>(decimals)));
  return cast(decimals > 0 ? unary(Op::Rint, wide * scale) / scale
                           : unary(Op::Rint, wide / scale) * scale,
              x.dtype());
}

Value importSinc(const Call &call) { return sinc(call.floats(0)); }

Value importIsClose(const Call &call) {
  const auto [a, b] = realOperands(call);
  return isClose(a, b, call.setting(2, "rtol").real(1e-5), call.setting(3, "atol").real(1e-8),
                 call.setting(4, "equal_nan").flag());
}

Value importClamp(const Call &call) {
  const Expr x = call.tensor(0, call.resultDType(call.tensor(0).dtype()));
  const Expr low = call.optionalTensor(1, x.dtype()), high = call.optionalTensor(2, x.dtype());
  return clipWhereBounded(x, low, high);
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

/// It steps from the nearer end, so that both ends are exact.
Value importLerp(const Call &call) {
  const auto [start, end] = call.promoted();
  const Expr weight = call.tensor(2, start.dtype()), span = end - start;
  return where(less(weight, 0.5), start + span * weight, end - span * (1 - weight));
}

Value importSquaredDifference(const Call &call) {
  const auto [a, b] = call.promoted();
  return unary(Op::Square, a - b);
}

Value importLogAddExp(const Call &call) {
  const auto [a, b] = realOperands(call);
  constexpr double ln2 = std::numbers::ln2;
  return call.op() == "LogAddExp" ? logAddExp(a, b) : logAddExp(a * ln2, b * ln2) / ln2;
}

Value importNanToNum(const Call &call) {
  const Expr x = call.tensor(0);
  if (!isFloat(x.dtype()))
    return x;
  const double largest = largestFinite(x.dtype());
  return replaceNonFinite(x, call.setting(1, "nan").real(0),
                          call.setting(2, "posinf").real(largest),
                          call.setting(3, "neginf").real(-largest));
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
      {"Invert BitwiseNot", importInvert, Op::Invert},
      {"StopGradient stop_gradient Detach", importUnary, Op::StopGradient},
      {"Floor", importRounding, Op::Floor},
      {"Ceil", importRounding, Op::Ceil},
      {"Round Rint", importRounding, Op::Rint},
      {"Trunc", [](const Call &call) -> Value { return truncated(call.tensor(0)); }, Op::Floor},
      {"Frac", [](const Call &call) -> Value { return call.tensor(0) - truncated(call.tensor(0)); },
       Op::Floor},
      {"Sinc", importSinc, Op::Sin},
      {"IsClose", importIsClose, Op::LessEqual},
      {"IsNegInf", [](const Call &call) -> Value { return equal(call.floats(0), -INFINITY); },
       Op::Equal},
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
      {"Erfc",
       [](const Call &call) -> Value {
         return cast(complementOfErf(widenHalf(call.floats(0))), call.floats(0).dtype());
       },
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
      {"Atan2 Atan2Ext", importAtan2, Op::Atan2},
      {"Maximum", importBinary, Op::Maximum},
      {"Minimum", importBinary, Op::Minimum},
      {"Equal EqScalar", importBinary, Op::Equal},
      {"NotEqual", importBinary, Op::NotEqual},
      {"Less LessScalar", importBinary, Op::Less},
      {"LessEqual", importBinary, Op::LessEqual},
      {"Greater", importBinary, Op::Greater},
      {"GreaterEqual GreaterEqualScalar", importBinary, Op::GreaterEqual},
      {"BitwiseAnd BitwiseAndTensor BitwiseAndScalar", importBitwise, Op::BitwiseAnd},
      {"BitwiseOr BitwiseOrTensor BitwiseOrScalar", importBitwise, Op::BitwiseOr},
      {"BitwiseXor BitwiseXorTensor BitwiseXorScalar", importBitwise, Op::BitwiseXor},
      {"LogicalAnd", importLogical, Op::LogicalAnd},
      {"LogicalOr", importLogical, Op::LogicalOr},
      {"LogicalXor", importLogical, Op::NotEqual},
      {"Xlogy XLogYScalarSelf XLogYScalarOther", importXlogy, Op::Log},
      {"SquaredDifference", importSquaredDifference, Op::Square},
      {"LogAddExp LogAddExp2", importLogAddExp, Op::Log1p},
      {"Addcmul AddcmulExt", importAddScaled, Op::Mul},
      {"Addcdiv AddcdivExt", importAddScaled, Op::RealDiv},
      {"Lerp LerpScalar", importLerp, Op::Add},
      {"AddN AccumulateNV2",
       [](const Call &call) -> Value {
         return call.builder().create(Op::AddN, idsOf(call.tensorList()));
       },
       Op::AddN},
      {"ClampScalar ClampTensor ClampMin ClipByValue Hardtanh", importClamp, Op::ClipByValue},
      {"Select SelectV2", importSelect, Op::Select},
      {"MaskedFill MaskedFillScalar", importMaskedFill, Op::Select},
      {"Cast", importCast, Op::Cast},
      {"NanToNum", importNanToNum, Op::Select},
      {"Logit", importLogit, Op::Log},
  };
}

} // namespace gradfuse::mindir
