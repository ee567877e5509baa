// Rules of elementwise ops. At ties and kinks they choose as PyTorch does. A lane that is not
// chosen gets its zero from a Select, since a product with zero is NaN beside an infinity.
#include "Rule.h"

#include <llvm/ADT/STLExtras.h>

#include <numbers>

namespace gradfuse::autodiff {
namespace {

using UnaryFormula = Expr (*)(Expr dy, Expr value);

Rule fromOperand(Op op, UnaryFormula formula) {
  return {op, unread::results, [formula](RuleContext &c) { return Exprs{formula(c.dy(), c.x())}; }};
}

Rule fromResult(Op op, UnaryFormula formula) {
  return {op, unread::operands,
          [formula](RuleContext &c) { return Exprs{formula(c.dy(), c.y())}; }};
}

Rules unaryRules() {
  return {
      fromOperand(Op::Abs, [](Expr dy, Expr x) { return dy * unary(Op::Sign, x); }),
      fromOperand(Op::Square, [](Expr dy, Expr x) { return dy * (x * 2); }),
      fromResult(Op::Exp, [](Expr dy, Expr y) { return dy * y; }),
      fromResult(Op::Expm1, [](Expr dy, Expr y) { return dy * (y + 1); }),
      fromOperand(Op::Log, [](Expr dy, Expr x) { return dy / x; }),
      fromOperand(Op::Log1p, [](Expr dy, Expr x) { return dy / (x + 1); }),
      fromResult(Op::Sqrt, [](Expr dy, Expr y) { return dy / (y * 2); }),
      fromResult(Op::Rsqrt, [](Expr dy, Expr y) { return dy * -0.5 * (y * y * y); }),
      fromResult(Op::Reciprocal, [](Expr dy, Expr y) { return -dy * (y * y); }),
      fromOperand(
          Op::Erf,
          [](Expr dy, Expr x) { return dy * (exp(-(x * x)) * (2 * std::numbers::inv_sqrtpi)); }),
      fromOperand(Op::Sin, [](Expr dy, Expr x) { return dy * unary(Op::Cos, x); }),
      fromOperand(Op::Cos, [](Expr dy, Expr x) { return -dy * unary(Op::Sin, x); }),
      fromResult(Op::Tan, [](Expr dy, Expr y) { return dy * (y * y + 1); }),
      fromOperand(Op::Asin, [](Expr dy, Expr x) { return dy * rsqrt(1 - x * x); }),
      fromOperand(Op::ACos, [](Expr dy, Expr x) { return -dy * rsqrt(1 - x * x); }),
      fromOperand(Op::Atan, [](Expr dy, Expr x) { return dy / (x * x + 1); }),
      fromOperand(Op::Sinh, [](Expr dy, Expr x) { return dy * unary(Op::Cosh, x); }),
      fromOperand(Op::Cosh, [](Expr dy, Expr x) { return dy * unary(Op::Sinh, x); }),
      fromResult(Op::Tanh, [](Expr dy, Expr y) { return binary(Op::TanhGrad, y, dy); }),
      fromOperand(Op::Asinh, [](Expr dy, Expr x) { return dy * rsqrt(x * x + 1); }),
      fromOperand(Op::Acosh, [](Expr dy, Expr x) { return dy * rsqrt(x * x - 1); }),
      fromOperand(Op::Atanh, [](Expr dy, Expr x) { return dy / (1 - x * x); }),
      fromResult(Op::ReLU, [](Expr dy, Expr y) { return binary(Op::ReluGrad, dy, y); }),
      fromResult(Op::Sigmoid, [](Expr dy, Expr y) { return binary(Op::SigmoidGrad, y, dy); }),
      fromOperand(Op::Softplus, [](Expr dy, Expr x) { return dy * unary(Op::Sigmoid, x); }),
  };
}

Exprs passThroughGrad(RuleContext &c) { return Exprs(c.operandCount(), c.dy()); }
Exprs negGrad(RuleContext &c) { return {-c.dy()}; }
Exprs subGrad(RuleContext &c) { return {c.dy(), -c.dy()}; }
Exprs mulGrad(RuleContext &c) { return {c.dy() * c.x(1), c.dy() * c.x(0)}; }

/// The divisor's gradient goes through y, because its square can overflow where y does not.
Exprs divGrad(RuleContext &c) {
  const Expr scaled = c.dy() / c.x(1);
  return {scaled, -(scaled * c.y())};
}

/// y = a - q * b for a whole q, however the op rounds the quotient.
Exprs modGrad(RuleContext &c) {
  return {c.dy(), c.dy() * unary(Op::Rint, (c.y() - c.x(0)) / c.x(1))};
}

Exprs powGrad(RuleContext &c) {
  const Expr base = c.x(0), exponent = c.x(1);
  if (const Literal *known = c.constant(1); known && known->isSplat()) {
    const double power = known->doubleAt(0);
    if (power == 0)
      return {c.zeros(), noGrad};
    return {c.dy() * ((power == 2 ? base : pow(base, power - 1)) * power), noGrad};
  }
  // Only lanes that would be NaN are masked, and in the operands too: a second derivative would
  // lose its terms under a wider mask, and meet the infinity behind a mask of the result alone.
  const Expr isFlat = logicalAnd(equal(exponent, 0), logicalNot(unary(Op::IsFinite, 1 / base)));
  const Expr vanishes = logicalAnd(equal(base, 0), greaterEqual(exponent, 0));
  return {where(isFlat, 0, c.dy() * (exponent * pow(where(isFlat, 1, base), exponent - 1))),
          c.dy() * (c.y() * log(where(vanishes, 1, base)))};
}

Exprs atan2Grad(RuleContext &c) {
  const Expr radiusSquared = c.x(0) * c.x(0) + c.x(1) * c.x(1);
  const Expr scaled = where(equal(radiusSquared, 0), 0, c.dy() / radiusSquared);
  return {scaled * c.x(1), -scaled * c.x(0)};
}

/// Equal operands get half each.
template <Op Loses> Exprs extremumGrad(RuleContext &c) {
  const Expr a = c.x(0), b = c.x(1);
  const Expr share = where(equal(a, b), c.dy() * 0.5, c.dy());
  return {where(binary(Loses, a, b), 0, share), where(binary(Loses, b, a), 0, share)};
}

Exprs selectGrad(RuleContext &c) {
  return {noGrad, where(c.x(0), c.dy(), 0), where(c.x(0), 0, c.dy())};
}

bool isConstant(RuleContext &c, std::size_t operand, double value) {
  const Literal *known = c.constant(operand);
  return known && known->isSplat() && known->doubleAt(0) == value;
}

/// At a bound x has the whole gradient, as from torch.clamp. But exporters write ReLU6 as a clip to
/// [0, 6], and that has none at its kinks.
Exprs clipGrad(RuleContext &c) {
  const Expr x = c.x(0), low = c.x(1), high = c.x(2);
  const Op inOrder = isConstant(c, 1, 0) && isConstant(c, 2, 6) ? Op::Less : Op::LessEqual;
  return {where(logicalAnd(binary(inOrder, low, x), binary(inOrder, x, high)), c.dy(), 0),
          where(logicalAnd(less(x, low), less(low, high)), c.dy(), 0),
          where(logicalOr(greater(x, high), less(high, low)), c.dy(), 0)};
}

Exprs geluGrad(RuleContext &c) {
  return {c.build.create(Op::GeLUGrad, {c.dy(), c.x()}, c.attrs())};
}

} // namespace

Rules elementwiseRules() {
  Rules rules{
      {Op::Add, unread::all, passThroughGrad},
      {Op::AddN, unread::all, passThroughGrad},
      {Op::Cast, unread::all, passThroughGrad},
      {Op::TensorMove, unread::all, passThroughGrad},
      {Op::BroadcastTo, unread::all, passThroughGrad},
      {Op::Neg, unread::all, negGrad},
      {Op::Sub, unread::all, subGrad},
      {Op::Mul, unread::results, mulGrad},
      {Op::RealDiv, unread::x0, divGrad},
      {Op::Div, unread::x0, divGrad},
      {Op::Mod, unread::none, modGrad},
      {Op::FloorMod, unread::none, modGrad},
      {Op::Pow, unread::none, powGrad},
      {Op::Atan2, unread::results, atan2Grad},
      {Op::Maximum, unread::results, extremumGrad<Op::Less>},
      {Op::Minimum, unread::results, extremumGrad<Op::Greater>},
      {Op::Select, unread::x1 | unread::x2 | unread::results, selectGrad},
      {Op::ClipByValue, unread::results, clipGrad},
      {Op::GeLU, unread::results, geluGrad},
  };
  llvm::append_range(rules, unaryRules());
  for (const Op op :
       {Op::Constant,  Op::StopGradient, Op::DropoutGenMask, Op::Sign,       Op::Floor,
        Op::Ceil,      Op::Rint,         Op::Round,          Op::FloorDiv,   Op::IsNan,
        Op::IsInf,     Op::IsFinite,     Op::Equal,          Op::NotEqual,   Op::Less,
        Op::LessEqual, Op::Greater,      Op::GreaterEqual,   Op::LogicalNot, Op::LogicalAnd,
        Op::LogicalOr, Op::Invert,       Op::BitwiseAnd,     Op::BitwiseOr,  Op::BitwiseXor,
        Op::LeftShift, Op::RightShift,   Op::RandomUniform})
    rules.push_back({op, unread::all, {}});
  return rules;
}

} // namespace gradfuse::autodiff
