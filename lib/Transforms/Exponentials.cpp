// Finds sigmoids, softmaxes and their logarithms where they are spelled with Exp and Log. In
// float32, exp(89) is infinite and sigmoid(17) is 1, so such a spelling gives NaN for an input that
// training reaches. Binary cross-entropy is a sum of these logarithms.
#include "Match.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse {
namespace {

Expr besideExactly(Expr x, Op op, double number) {
  return otherOperand(x, op, [&](Expr operand) { return uniformValue(operand) == number; });
}

/// u, if x is -u. The constant that negates u may also have broadcast it.
Expr beforeNegation(Expr x) {
  if (const Expr u = firstOperand(x, Op::Neg))
    return u;
  if (const Expr first = firstOperand(x, Op::Sub); first && uniformValue(first) == 0.0)
    return operandsOf(x, Op::Sub)[1];
  return besideExactly(x, Op::Mul, -1);
}

Expr negated(Expr x) {
  const Expr u = beforeNegation(x);
  return u ? broadcastTo(u, x.shape()) : -x;
}

bool areEqualButForSign(Expr a, Expr b) {
  return sameValue(a, b) || sameValue(beforeNegation(a), b) || sameValue(a, beforeNegation(b));
}

Expr logOfSigmoid(Expr x) { return -unary(Op::Softplus, negated(x)); }

/// A file may store the 1 of a formula under a name, which makes it a frozen weight. A checkpoint
/// can change that, so the forms below hold for any positive value of it.
bool isStoredOne(Expr x) {
  const Parameter *parameter = x.builder().graph().parameterOf(x);
  return parameter && parameter->role == Role::Weight && !parameter->trainable &&
         parameter->initial && x.type().elements() == 1 && parameter->initial->doubleAt(0) == 1;
}

bool isOne(Expr x) { return uniformValue(x) == 1.0 || isStoredOne(x); }

/// numerator / denominator, where a null numerator is 1.
Expr stableQuotient(Expr numerator, Expr denominator) {
  const Expr above = firstOperand(numerator, Op::Exp);
  const Expr power = otherOperand(denominator, Op::Add, isOne);
  if (const Expr u = firstOperand(power, Op::Exp)) {
    const Expr one = besideValue(denominator, Op::Add, power);
    const Expr logit = isStoredOne(one) ? u - log(one) : u;
    if (sameValue(above, u))
      return unary(Op::Sigmoid, logit);
    Expr share = unary(Op::Sigmoid, negated(logit));
    share = isStoredOne(one) ? share / one : share;
    return !numerator || uniformValue(numerator) == 1.0 ? share : numerator * share;
  }
  if (!sameValue(above, firstOperand(firstOperand(denominator, Op::ReduceSum), Op::Exp)))
    return {};
  const Attrs &sum = attrsOfProducer(denominator);
  if (!sum.get(attr::keepDims) || sum.get(attr::axes).size() != 1)
    return {};
  return above.builder().create(Op::Softmax, {above}, {{attr::axis, sum.get(attr::axes)[0]}});
}

/// log(p), or log(1 - p) for the `complement`, if the elements of p come from a Sigmoid or Softmax.
Expr logOfProbability(Expr p, bool complement, int movesLeft = 4) {
  constexpr std::array moves{Op::Reshape, Op::ExpandDims, Op::Transpose, Op::StridedSlice,
                             Op::Gather,  Op::GatherD,    Op::GatherNd,  Op::Cast};
  const Node *node = p ? p.builder().graph().producer(p) : nullptr;
  Exprs in = node ? operandsOf(p, node->op) : Exprs();
  if (in.empty() || !isFloat(p.dtype()))
    return {};
  if (node->op == Op::Sigmoid)
    return logOfSigmoid(complement ? negated(in[0]) : in[0]);
  if (node->op == Op::Softmax && !complement)
    return p.builder().create(Op::LogSoftmax, {in[0]}, node->attrs);
  if (movesLeft == 0 || !llvm::is_contained(moves, node->op))
    return {};
  in[0] = logOfProbability(in[0], complement, movesLeft - 1);
  return in[0] ? p.builder().create(node->op, idsOf(in), node->attrs) : Expr();
}

/// log(one - p), where a null `one` is 1.
Expr logOfComplement(Expr one, Expr p) {
  const Expr logarithm = logOfProbability(p, true);
  if (!logarithm || !one || !isStoredOne(one))
    return logarithm;
  // Where the weight is 1, this term is zero and only gives the weight its gradient.
  const Expr slope = exp(minimum(-logarithm, p.dtype() == DType::Float16 ? 11 : 88));
  const Expr nearOne = logarithm + (one - 1) * slope, isExact = equal(one, 1);
  return where(isExact, nearOne, log(where(isExact, 1, one - p)));
}

/// log(one + x), where a null `one` is 1.
Expr stableLog1p(Expr one, Expr x) {
  const Expr u = firstOperand(x, Op::Exp);
  if (!u)
    return logOfComplement(one, beforeNegation(x));
  if (!one || !isStoredOne(one))
    return unary(Op::Softplus, u);
  const Expr shift = log(one);
  return unary(Op::Softplus, u - shift) + shift;
}

/// u, if x is exp(u) and the model has not subtracted anything from u to keep it small.
Expr unshiftedExponent(Expr x) {
  const Expr u = firstOperand(x, Op::Exp);
  return firstOperand(u, Op::Sub) ? Expr() : u;
}

/// The largest exponent as a finite number, so that subtracting it from an infinity makes no NaN.
Expr shiftFor(Expr largest) {
  const double bound = largest.dtype() == DType::Float16 ? 6e4 : 1e38;
  return unary(Op::StopGradient, minimum(maximum(largest, -bound), bound));
}

Expr logOfExponentials(Expr sum) {
  if (const Expr u = unshiftedExponent(firstOperand(sum, Op::ReduceSum))) {
    const Attrs &attrs = attrsOfProducer(sum);
    const Expr shift = shiftFor(reduce(Op::ReduceMax, u, attrs.get(attr::axes), true));
    const Expr rest = log(sum.builder().create(Op::ReduceSum, {exp(u - shift)}, attrs));
    return rest + reshape(shift, sum.shape());
  }
  const Exprs terms = operandsOf(sum, Op::Add);
  if (terms.empty() || !llvm::all_of(terms, unshiftedExponent))
    return {};
  const Expr a = unshiftedExponent(terms[0]), b = unshiftedExponent(terms[1]);
  const Expr shift = shiftFor(maximum(a, b)), first = exp(a - shift);
  return log(first + exp(b - shift)) + shift;
}

Expr stableLog(Expr x) {
  if (const Expr u = otherOperand(x, Op::Add, isOne))
    return stableLog1p(besideValue(x, Op::Add, u), u);
  if (const Exprs pair = operandsOf(x, Op::Sub); !pair.empty() && isOne(pair[0]))
    return logOfComplement(pair[0], pair[1]);
  const Expr direct = logOfProbability(x, false);
  return direct ? direct : logOfExponentials(x);
}

/// Binary cross-entropy has max(log(p), -100), whose gradient at p = 0 would be 0 / 0.
Expr boundedLog(Expr logarithm, Expr bound) {
  const Op op = firstOperand(logarithm, Op::Log) ? Op::Log : Op::Log1p;
  const Expr p = firstOperand(logarithm, op);
  if (!p || uniformValue(bound) != -100.0)
    return {};
  const Expr vanishes = equal(p, op == Op::Log ? 0 : -1);
  return where(vanishes, bound, maximum(unary(op, where(vanishes, 1, p)), bound));
}

/// The operands of a comparison of x with a constant.
struct Threshold {
  Expr x{}, bound{};
  bool isAbove = false;
};

Threshold asThreshold(Expr condition) {
  for (const Op op : {Op::Greater, Op::GreaterEqual, Op::Less, Op::LessEqual})
    if (const Exprs pair = operandsOf(condition, op); !pair.empty() && uniformValue(pair[1]))
      return {pair[0], pair[1], op == Op::Greater || op == Op::GreaterEqual};
  return {};
}

/// where(x > 0, x, exp(x) - 1), as ELU is spelled, overflows in the arm that is not chosen. Its
/// gradient there is zero times infinity, unless the arm reads the bound in place of x.
Expr guardedExponential(Exprs choice) {
  constexpr std::array links{Op::Exp, Op::Expm1, Op::Add, Op::Sub, Op::Mul, Op::RealDiv};
  constexpr std::size_t longestChain = 6;
  const auto [x, bound, isAbove] = asThreshold(choice[0]);
  Expr &arm = choice[isAbove ? 2 : 1];
  llvm::SmallVector<std::pair<const Node *, std::size_t>> chain;
  for (Expr at = arm; x && !sameValue(at, x);) {
    const Node *node = x.builder().graph().producer(at);
    const Exprs in =
        node && llvm::is_contained(links, node->op) ? operandsOf(at, node->op) : Exprs();
    const std::size_t side = in.size() == 2 && uniformValue(in[0]) ? 1 : 0;
    if (in.empty() || (in.size() == 2 && !uniformValue(in[1 - side])) ||
        chain.size() == longestChain)
      return {};
    chain.emplace_back(node, side);
    at = in[side];
  }
  if (llvm::none_of(chain, [](const auto &link) { return link.first->operands.size() == 1; }))
    return {};
  arm = isAbove ? where(choice[0], bound, x) : where(choice[0], x, bound);
  for (const auto &[node, side] : llvm::reverse(chain)) {
    Values operands = node->operands;
    operands[side] = arm;
    arm = arm.builder().create(node->op, operands);
  }
  return where(choice[0], choice[1], choice[2]);
}

/// max(x, 0), or min(x, 0) if it does not rise.
struct Ramp {
  Expr x{};
  bool rises = true;
};

Ramp asRamp(Expr ramp) {
  if (const Expr x = firstOperand(ramp, Op::ReLU))
    return {x};
  for (const Op op : {Op::Maximum, Op::Minimum})
    if (const Expr x = besideExactly(ramp, op, 0))
      return {x, op == Op::Maximum};
  const Exprs choice = operandsOf(ramp, Op::Select);
  if (choice.empty())
    return {};
  const auto [x, bound, isAbove] = asThreshold(choice[0]);
  for (const std::size_t arm : {1, 2})
    if (sameValue(choice[arm], x) && uniformValue(bound) == 0.0 &&
        uniformValue(choice[3 - arm]) == 0.0)
      return {x, isAbove == (arm == 1)};
  return {};
}

struct SignedTerm {
  Expr value;
  bool isAdded;
};
using SignedTerms = llvm::SmallVector<SignedTerm, 4>;

void appendTerms(SignedTerms &terms, Expr x, bool isAdded) {
  const Exprs sum = operandsOf(x, Op::Add), pair = sum.empty() ? operandsOf(x, Op::Sub) : sum;
  if (pair.empty())
    return terms.push_back({x, isAdded});
  terms.push_back({pair[0], isAdded});
  terms.push_back({pair[1], isAdded != sum.empty()});
}

/// The sum of softplus(x), with that sign, and the terms.
Expr softplusPlus(Expr x, bool isAdded, llvm::ArrayRef<SignedTerm> terms) {
  if (terms.size() == 1 && isAdded && !terms[0].isAdded)
    if (const Expr labels = besideValue(terms[0].value, Op::Mul, x))
      return binary(Op::SigmoidCrossEntropyWithLogits, x, labels);
  Expr sum = isAdded ? unary(Op::Softplus, x) : -unary(Op::Softplus, x);
  for (const SignedTerm &term : terms)
    sum = term.isAdded ? sum + term.value : sum - term.value;
  return sum;
}

/// max(x, 0) + softplus(-|x|) is softplus(x). It is smooth, but the gradients that the two terms
/// choose at their kinks need not add up to its own.
Expr joinKinks(Expr left, Expr right, bool adds) {
  SignedTerms terms;
  appendTerms(terms, left, true);
  appendTerms(terms, right, adds);
  for (const SignedTerm &bump : terms) {
    const Expr x = firstOperand(beforeNegation(firstOperand(bump.value, Op::Softplus)), Op::Abs);
    if (!x)
      continue;
    for (const SignedTerm &term : terms) {
      const Ramp ramp = asRamp(term.value);
      if (!areEqualButForSign(ramp.x, x) || ramp.rises != (term.isAdded == bump.isAdded))
        continue;
      SignedTerms others;
      for (const SignedTerm &other : terms)
        if (&other != &bump && &other != &term)
          others.push_back(other);
      return softplusPlus(ramp.rises ? ramp.x : negated(ramp.x), bump.isAdded, others);
    }
  }
  return {};
}

} // namespace

Expr stableForm(Op op, llvm::ArrayRef<Expr> operands) {
  switch (op) {
  case Op::Reciprocal:
    return stableQuotient({}, operands[0]);
  case Op::Pow:
    return uniformValue(operands[1]) == -1.0 ? stableQuotient({}, operands[0]) : Expr();
  case Op::RealDiv:
  case Op::Div:
    return stableQuotient(operands[0], operands[1]);
  case Op::Log:
    return stableLog(operands[0]);
  case Op::Log1p:
    return stableLog1p({}, operands[0]);
  case Op::Select:
    return guardedExponential({operands[0], operands[1], operands[2]});
  case Op::Maximum:
    return boundedLog(operands[0], operands[1]);
  case Op::Add:
  case Op::Sub:
    return joinKinks(operands[0], operands[1], op == Op::Add);
  default:
    return {};
  }
}

} // namespace gradfuse
