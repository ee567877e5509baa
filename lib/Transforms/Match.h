// Takes expressions apart, for the rules that recognize a formula. A null Expr matches nothing, so
// calls can be nested.
#pragma once

#include "Peephole.h"

namespace gradfuse {

inline bool sameValue(Expr a, Expr b) { return a && b && a.id() == b.id(); }

/// If `op` makes x, its first operand.
inline Expr firstOperand(Expr x, Op op) {
  const Exprs operands = x ? operandsOf(x, op) : Exprs();
  return operands.empty() ? Expr() : operands[0];
}

/// If `op` makes x from two operands and one of them satisfies `matches`, the other.
template <class Matches> Expr otherOperand(Expr x, Op op, Matches matches) {
  const Exprs pair = x ? operandsOf(x, op) : Exprs();
  if (pair.empty())
    return {};
  return matches(pair[1]) ? pair[0] : matches(pair[0]) ? pair[1] : Expr();
}

/// If `op` makes x from `value` and another operand, that other one.
inline Expr besideValue(Expr x, Op op, Expr value) {
  return otherOperand(x, op, [&](Expr operand) { return sameValue(operand, value); });
}

inline const Attrs &attrsOfProducer(Expr x) { return x.builder().graph().producer(x)->attrs; }

/// What `op` computes from those operands, in a form that stays finite where an exponential in it
/// would overflow or vanish. Null if no such form is known. The result may need broadcasting.
Expr stableForm(Op op, llvm::ArrayRef<Expr> operands);

} // namespace gradfuse
