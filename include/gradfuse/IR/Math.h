// Operators and named functions on Expr, so that rules and expansions read like the maths.
// A plain number takes the dtype of the Expr beside it. Axes may count from the end.
#pragma once

#include "gradfuse/IR/Builder.h"

namespace gradfuse {

/// An Expr or a plain number.
class Operand {
public:
  Operand(Expr expr) : expr_(expr) {}
  Operand(double number) : number_(number) {}
  /// At least one of the two must be an Expr.
  Expr beside(const Operand &other) const;

private:
  Expr expr_;
  double number_ = 0;
};

Expr unary(Op op, Expr x);
Expr binary(Op op, Operand a, Operand b);

inline Expr operator-(Expr x) { return unary(Op::Neg, x); }
inline Expr operator+(Operand a, Operand b) { return binary(Op::Add, a, b); }
inline Expr operator-(Operand a, Operand b) { return binary(Op::Sub, a, b); }
inline Expr operator*(Operand a, Operand b) { return binary(Op::Mul, a, b); }
inline Expr operator/(Operand a, Operand b) { return binary(Op::RealDiv, a, b); }

inline Expr abs(Expr x) { return unary(Op::Abs, x); }
inline Expr exp(Expr x) { return unary(Op::Exp, x); }
inline Expr log(Expr x) { return unary(Op::Log, x); }
inline Expr sqrt(Expr x) { return unary(Op::Sqrt, x); }
inline Expr rsqrt(Expr x) { return unary(Op::Rsqrt, x); }
inline Expr tanh(Expr x) { return unary(Op::Tanh, x); }
inline Expr pow(Operand a, Operand b) { return binary(Op::Pow, a, b); }
inline Expr maximum(Operand a, Operand b) { return binary(Op::Maximum, a, b); }
inline Expr minimum(Operand a, Operand b) { return binary(Op::Minimum, a, b); }
inline Expr equal(Operand a, Operand b) { return binary(Op::Equal, a, b); }
inline Expr notEqual(Operand a, Operand b) { return binary(Op::NotEqual, a, b); }
inline Expr less(Operand a, Operand b) { return binary(Op::Less, a, b); }
inline Expr lessEqual(Operand a, Operand b) { return binary(Op::LessEqual, a, b); }
inline Expr greater(Operand a, Operand b) { return binary(Op::Greater, a, b); }
inline Expr greaterEqual(Operand a, Operand b) { return binary(Op::GreaterEqual, a, b); }
inline Expr logicalAnd(Expr a, Expr b) { return binary(Op::LogicalAnd, a, b); }
inline Expr logicalOr(Expr a, Expr b) { return binary(Op::LogicalOr, a, b); }
inline Expr logicalNot(Expr x) { return unary(Op::LogicalNot, x); }
Expr where(Expr condition, Operand x, Operand y);

/// A constant of x's dtype and shape.
Expr fullLike(Expr x, double value);

// These return x itself where they would change nothing.
Expr cast(Expr x, DType dtype);
inline Expr widenHalf(Expr x) { return cast(x, widenHalf(x.dtype())); }
Expr reshape(Expr x, IntsRef shape);
Expr broadcastTo(Expr x, IntsRef shape);
Expr transpose(Expr x, IntsRef perm);
Expr slice(Expr x, std::int64_t axis, std::int64_t begin, std::int64_t end, std::int64_t step = 1);
Expr reduce(Op op, Expr x, IntsRef axes, bool keepDims);
Expr concat(llvm::ArrayRef<Expr> parts, std::int64_t axis);

inline Expr reduceSum(Expr x, IntsRef axes, bool keepDims) {
  return reduce(Op::ReduceSum, x, axes, keepDims);
}
/// Adds an axis of size 1 at that position of the result.
Expr unsqueeze(Expr x, std::int64_t axis);
Expr gather(Expr x, Expr indices, std::int64_t axis);
/// MatMul if both have rank 2, else BatchMatMul.
Expr matMul(Expr a, Expr b, bool transposeA = false, bool transposeB = false);

} // namespace gradfuse
