#include "gradfuse/Backends/Source/Formulas.h"

#include "gradfuse/Support/Error.h"

#include <fmt/core.h>

#include <array>
#include <cmath>

namespace gradfuse::codegen {
namespace {

/// The C for an op on a float, and on an integer or bool. An empty pattern means that the op has no
/// such form.
///
/// {0}, {1} and {2} are the operands. In `real`, {f} is libm's suffix for the type. `whole`
/// computes in 64 bits, and {s} is `signed` or `unsigned`.
struct Formula {
  Op op;
  std::string_view real, whole;
};

constexpr auto formulas = std::to_array<Formula>({
    {Op::Abs, "fabs{f}({0})", "gf_abs_{s}({0})"},
    {Op::Neg, "-{0}", "-(uint64_t){0}"},
    {Op::Sign, "gf_sign_real({0})", "gf_sign_real((double){0})"},
    {Op::Floor, "floor{f}({0})", "{0}"},
    {Op::Rint, "nearbyint{f}({0})", "{0}"},
    {Op::Round, "gf_truncate(nearbyint({0}))", "{0}"},
    {Op::Exp, "exp{f}({0})", ""},
    {Op::Expm1, "expm1{f}({0})", ""},
    {Op::Log, "log{f}({0})", ""},
    {Op::Log1p, "log1p{f}({0})", ""},
    {Op::Sqrt, "sqrt{f}({0})", ""},
    {Op::Rsqrt, "1 / sqrt{f}({0})", ""},
    {Op::Reciprocal, "1 / {0}", ""},
    {Op::Erf, "erf{f}({0})", ""},
    {Op::Sin, "sin{f}({0})", ""},
    {Op::Cos, "cos{f}({0})", ""},
    {Op::Tan, "tan{f}({0})", ""},
    {Op::Asin, "asin{f}({0})", ""},
    {Op::ACos, "acos{f}({0})", ""},
    {Op::Atan, "atan{f}({0})", ""},
    {Op::Sinh, "sinh{f}({0})", ""},
    {Op::Cosh, "cosh{f}({0})", ""},
    {Op::Tanh, "tanh{f}({0})", ""},
    {Op::Asinh, "asinh{f}({0})", ""},
    {Op::Acosh, "acosh{f}({0})", ""},
    {Op::Atanh, "atanh{f}({0})", ""},
    {Op::IsNan, "isnan({0})", "isnan((double){0})"},
    {Op::IsInf, "isinf({0})", "isinf((double){0})"},
    {Op::IsFinite, "isfinite({0})", "isfinite((double){0})"},
    {Op::LogicalNot, "{0} == 0", "{0} == 0"},
    {Op::Invert, "", "~(uint64_t){0}"},
    {Op::Add, "{0} + {1}", "(uint64_t){0} + (uint64_t){1}"},
    {Op::Sub, "{0} - {1}", "(uint64_t){0} - (uint64_t){1}"},
    {Op::Mul, "{0} * {1}", "(uint64_t){0} * (uint64_t){1}"},
    {Op::RealDiv, "{0} / {1}", "gf_divide_{s}({0}, {1})"},
    {Op::Div, "{0} / {1}", "gf_divide_{s}({0}, {1})"},
    {Op::FloorDiv, "gf_floor_divide_real({0}, {1})", "gf_floor_divide_{s}({0}, {1})"},
    {Op::Mod, "fmod{f}({0}, {1})", "gf_remainder_{s}({0}, {1})"},
    {Op::FloorMod, "gf_modulo_real({0}, {1})", "gf_modulo_{s}({0}, {1})"},
    {Op::Pow, "pow{f}({0}, {1})", "gf_power_{s}({0}, {1})"},
    {Op::Atan2, "atan2{f}({0}, {1})", ""},
    {Op::Maximum, "{0} >= {1} || isnan({0}) ? {0} : {1}", "gf_order_{s}({0}, {1}) > 0 ? {0} : {1}"},
    {Op::Minimum, "{0} <= {1} || isnan({0}) ? {0} : {1}", "gf_order_{s}({0}, {1}) < 0 ? {0} : {1}"},
    {Op::Equal, "{0} == {1}", "gf_order_{s}({0}, {1}) == 0"},
    {Op::NotEqual, "{0} != {1}", "gf_order_{s}({0}, {1}) != 0"},
    {Op::Less, "{0} < {1}", "gf_order_{s}({0}, {1}) < 0"},
    {Op::LessEqual, "{0} <= {1}", "gf_order_{s}({0}, {1}) <= 0"},
    {Op::Greater, "{0} > {1}", "gf_order_{s}({0}, {1}) > 0"},
    {Op::GreaterEqual, "{0} >= {1}", "gf_order_{s}({0}, {1}) >= 0"},
    {Op::LogicalAnd, "{0} != 0 && {1} != 0", "{0} && {1}"},
    {Op::LogicalOr, "{0} != 0 || {1} != 0", "{0} || {1}"},
    {Op::BitwiseAnd, "", "{0} & {1}"},
    {Op::BitwiseOr, "", "{0} | {1}"},
    {Op::BitwiseXor, "", "(uint64_t){0} ^ (uint64_t){1}"},
    {Op::LeftShift, "", "gf_shift_left((uint64_t){0}, (uint64_t){1})"},
    {Op::RightShift, "", "gf_shift_right_{s}({0}, (uint64_t){1})"},
    {Op::Select, "{0} ? {1} : {2}", "{0} ? {1} : {2}"},
    {Op::Cast, "{0}", "{0}"},
});

const Formula &formulaOf(Op op) {
  for (const Formula &formula : formulas)
    if (formula.op == op)
      return formula;
  failInternal("{} has no formula in C", opName(op));
}

} // namespace

std::string fillIn(std::string_view pattern, Op op, DType from, Texts operands) {
  if (pattern.empty())
    failInternal("{} has no formula in C for {}", opName(op), dtypeName(from));
  return fmt::format(fmt::runtime(pattern), operands.front(), operands[operands.size() / 2],
                     operands.back(), fmt::arg("f", from == DType::Float64 ? "" : "f"),
                     fmt::arg("s", isUnsigned(from) ? "unsigned" : "signed"));
}

std::string pointerName(loops::BufferId buffer) { return "b" + std::to_string(buffer); }

std::string_view scalarType(DType dtype) { return storageType(widenHalf(dtype)); }

std::string_view storageType(DType dtype) {
  static constexpr auto names = std::to_array<std::string_view>(
      {"uint8_t", "int8_t", "int16_t", "int32_t", "int64_t", "uint8_t", "uint16_t", "uint32_t",
       "uint64_t", "uint16_t", "uint16_t", "float", "double"});
  return names.at(static_cast<std::size_t>(dtype));
}

std::string scalarLoad(DType dtype, const std::string &element) {
  if (isHalf(dtype))
    return fmt::format("gf_widen_{}({})", dtypeShortName(dtype), element);
  return dtype == DType::Bool ? element + " != 0" : element;
}

std::string scalarForStore(DType dtype, const std::string &value) {
  return isHalf(dtype) ? fmt::format("gf_narrow_{}({})", dtypeShortName(dtype), value) : value;
}

std::string splatText(const loops::Term &splat) {
  if (!isFloat(splat.dtype))
    return fmt::format("({}){}ull", scalarType(splat.dtype),
                       static_cast<std::uint64_t>(splat.whole));
  if (std::isnan(splat.real))
    return "NAN";
  if (std::isinf(splat.real))
    return splat.real < 0 ? "-INFINITY" : "INFINITY";
  return fmt::format("{:a}{}", splat.real, splat.dtype == DType::Float64 ? "" : "f");
}

std::string neutralText(Op combine, DType dtype) {
  return splatText(loops::splatTerm(loops::neutralOf(combine, dtype)));
}

std::string scalarFormula(Op op, DType from, DType to, Texts operands) {
  const Formula &formula = formulaOf(op);
  const std::string value =
      fillIn(isFloat(from) ? formula.real : formula.whole, op, from, operands);
  if (to == DType::Bool)
    return fmt::format("gf_is_true({})", value);
  if (isHalf(to))
    return scalarLoad(to, scalarForStore(to, value));
  if (op == Op::Cast && isFloat(from) && !isFloat(to))
    return fmt::format("({})gf_truncate{}({})", scalarType(to),
                       to == DType::UInt64 ? "_unsigned" : "", value);
  return fmt::format("({})({})", scalarType(to), value);
}

} // namespace gradfuse::codegen
