#include "gradfuse/IR/Math.h"

#include "gradfuse/Support/Error.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse {

static Ints copyOfInts(IntsRef values) { return Ints(values.begin(), values.end()); }

Expr Operand::beside(const Operand &other) const {
  if (expr_)
    return expr_;
  ensure(static_cast<bool>(other.expr_), "a plain number stands beside a value");
  return other.expr_.builder().scalar(other.expr_.dtype(), number_);
}

Expr unary(Op op, Expr x) { return x.builder().create(op, {x}); }

Expr binary(Op op, Operand a, Operand b) {
  const Expr left = a.beside(b);
  return left.builder().create(op, {left, b.beside(a)});
}

Expr where(Expr condition, Operand x, Operand y) {
  return condition.builder().create(Op::Select, {condition, x.beside(y), y.beside(x)});
}

Expr fullLike(Expr x, double value) { return x.builder().splat(x.dtype(), x.shape(), value); }

Expr cast(Expr x, DType dtype) {
  return x.dtype() == dtype ? x : x.builder().create(Op::Cast, {x}, {{attr::dstType, dtype}});
}

static Expr toShape(Op op, Expr x, IntsRef shape) {
  if (shape.equals(x.shape()))
    return x;
  return x.builder().create(op, {x}, {{attr::shape, copyOfInts(shape)}});
}

Expr reshape(Expr x, IntsRef shape) { return toShape(Op::Reshape, x, shape); }
Expr broadcastTo(Expr x, IntsRef shape) { return toShape(Op::BroadcastTo, x, shape); }

Expr transpose(Expr x, IntsRef perm) {
  if (perm.equals(axisRange(0, x.rank())))
    return x;
  return x.builder().create(Op::Transpose, {x}, {{attr::perm, copyOfInts(perm)}});
}

Expr slice(Expr x, std::int64_t axis, std::int64_t begin, std::int64_t end, std::int64_t step) {
  axis = normalizeAxis(axis, x.rank());
  if (begin == 0 && end == x.dim(axis) && step == 1)
    return x;
  Ints begins(x.rank(), 0);
  Ints ends = x.shape();
  Ints steps(x.rank(), 1);
  begins[axis] = begin;
  ends[axis] = end;
  steps[axis] = step;
  return x.builder().create(Op::StridedSlice, {x},
                            {{attr::begin, begins}, {attr::end, ends}, {attr::strides, steps}});
}

Expr reduce(Op op, Expr x, IntsRef axes, bool keepDims) {
  if (axes.empty())
    return x;
  Ints sorted;
  for (const std::int64_t axis : axes)
    sorted.push_back(axis < 0 ? normalizeAxis(axis, x.rank()) : axis);
  llvm::sort(sorted);
  return x.builder().create(op, {x}, {{attr::axes, sorted}, {attr::keepDims, keepDims}});
}

Expr concat(llvm::ArrayRef<Expr> parts, std::int64_t axis) {
  if (parts.empty())
    fail("there is nothing to concatenate");
  const Expr first = parts.front();
  if (parts.size() == 1)
    return first;
  return first.builder().create(Op::Concat, idsOf(parts),
                                {{attr::axis, normalizeAxis(axis, first.rank())}});
}

Expr unsqueeze(Expr x, std::int64_t axis) {
  Shape shape = x.shape();
  shape.insert(shape.begin() + normalizeAxis(axis, x.rank() + 1), 1);
  return reshape(x, shape);
}

Expr gather(Expr x, Expr indices, std::int64_t axis) {
  return x.builder().create(Op::Gather, {x, indices},
                            {{attr::axis, normalizeAxis(axis, x.rank())}});
}

Expr matMul(Expr a, Expr b, bool transposeA, bool transposeB) {
  return a.builder().create(a.rank() == 2 && b.rank() == 2 ? Op::MatMul : Op::BatchMatMul, {a, b},
                            {{attr::transposeA, transposeA}, {attr::transposeB, transposeB}});
}

} // namespace gradfuse
