#include "Writer/Vectors.h"

#include <array>

#include <fmt/core.h>

namespace gradfuse::codegen {
namespace {

/// The patterns of an op on vectors of floats, and on vectors of bools.
struct VectorFormula {
  Op op;
  std::string_view floats, masks{};
};

constexpr auto vectorFormulas = std::to_array<VectorFormula>({
    {Op::Abs, "gf_abs({0})"},
    {Op::Neg, "-{0}"},
    {Op::Sign, "gf_sign({0})"},
    {Op::Exp, "gf_exp({0})"},
    {Op::Log, "gf_log({0})"},
    {Op::Sqrt, "gf_sqrt({0})"},
    {Op::Rsqrt, "1.0f / gf_sqrt({0})"},
    {Op::Reciprocal, "1.0f / {0}"},
    {Op::Erf, "gf_erf({0})"},
    {Op::Tanh, "gf_tanh({0})"},
    {Op::IsNan, "gf_is_nan({0})"},
    {Op::IsInf, "gf_abs({0}) == INFINITY"},
    {Op::IsFinite, "gf_abs({0}) < INFINITY"},
    {Op::LogicalNot, "", "~{0}"},
    {Op::Add, "{0} + {1}"},
    {Op::Sub, "{0} - {1}"},
    {Op::Mul, "{0} * {1}"},
    {Op::RealDiv, "{0} / {1}"},
    {Op::Div, "{0} / {1}"},
    {Op::Maximum, "gf_max({0}, {1})", "{0} | {1}"},
    {Op::Minimum, "gf_min({0}, {1})", "{0} & {1}"},
    {Op::Equal, "{0} == {1}", "~({0} ^ {1})"},
    {Op::NotEqual, "{0} != {1}", "{0} ^ {1}"},
    {Op::Less, "{0} < {1}"},
    {Op::LessEqual, "{0} <= {1}"},
    {Op::Greater, "{0} > {1}"},
    {Op::GreaterEqual, "{0} >= {1}"},
    {Op::LogicalAnd, "", "{0} & {1}"},
    {Op::LogicalOr, "", "{0} | {1}"},
    {Op::Select, "gf_select({0}, {1}, {2})", "({0} & {1}) | (~{0} & {2})"},
    {Op::Cast, "{0} != 0.0f", "gf_select({0}, gf_splat(1), gf_splat(0))"},
});

std::string_view vectorPattern(Op op, DType from) {
  for (const VectorFormula &formula : vectorFormulas)
    if (formula.op == op)
      return from == DType::Bool ? formula.masks : formula.floats;
  return {};
}

bool hasVectors(DType dtype) { return widenHalf(dtype) == DType::Float32 || dtype == DType::Bool; }

bool hasVectorFormula(Op op, DType from, DType to) {
  return hasVectors(from) && hasVectors(to) && !vectorPattern(op, from).empty();
}

} // namespace

const loops::VectorSupport vectorsInC{.hasType = hasVectors, .hasOp = hasVectorFormula};

std::string vectorFormula(Op op, DType from, DType to, Texts operands) {
  const bool staysFloat = op == Op::Cast && isFloat(from) && isFloat(to);
  const std::string value =
      staysFloat ? operands.front() : fillIn(vectorPattern(op, from), op, from, operands);
  const bool isExact = op == Op::Select || op == Op::Maximum || op == Op::Minimum || op == Op::Neg;
  return isHalf(to) && !isExact ? fmt::format("gf_round_{}({})", dtypeShortName(to), value) : value;
}

std::string laneFormula(Op op, DType from, DType to, Texts operands) {
  const bool isOwnPolynomial = op == Op::Exp || op == Op::Log || op == Op::Tanh || op == Op::Erf;
  return widenHalf(from) == DType::Float32 && isOwnPolynomial
             ? vectorFormula(op, from, to, "gf_splat(" + operands.front() + ")") + "[0]"
             : scalarFormula(op, from, to, operands);
}

} // namespace gradfuse::codegen
