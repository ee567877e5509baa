#include "gradfuse/Transforms/Transforms.h"

#include "Match.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse {

namespace {

Expr reshapeOnce(Expr x, IntsRef shape) { return reshape(beforeReshape(x), shape); }

Expr simplifyTranspose(Expr x, Ints perm) {
  const Exprs inner = operandsOf(x, Op::Transpose);
  if (!inner.empty()) {
    const Ints &first = attrsOfProducer(x).get(attr::perm);
    for (std::int64_t &axis : perm)
      axis = first[axis];
    x = inner[0];
  }
  Shape shape;
  Ints movedAxes;
  for (const std::int64_t axis : perm) {
    shape.push_back(x.dim(axis));
    if (x.dim(axis) != 1)
      movedAxes.push_back(axis);
  }
  if (llvm::is_sorted(movedAxes))
    return reshapeOnce(x, shape);
  return inner.empty() ? Expr() : transpose(x, perm);
}

Expr simplifyCast(Expr x, DType dtype) {
  const Exprs inner = operandsOf(x, Op::Cast);
  // Between the families a cast saturates or wraps, so only a round trip is sure to be exact.
  if (!inner.empty() && holdsAllValuesOf(x.dtype(), inner[0].dtype()) &&
      (dtype == inner[0].dtype() || isFloat(x.dtype()) == isFloat(inner[0].dtype())))
    return cast(inner[0], dtype);
  return x.dtype() == dtype ? x : Expr();
}

/// What x is a transposition of, if that only swaps the last two axes.
Expr beforeMatrixTranspose(Expr x) {
  const Exprs inner = operandsOf(x, Op::Transpose);
  if (inner.empty())
    return {};
  Ints swapped = axisRange(0, x.rank());
  std::swap(swapped[x.rank() - 1], swapped[x.rank() - 2]);
  return attrsOfProducer(x).get(attr::perm) == swapped ? inner[0] : Expr();
}

Expr absorbTransposes(Builder &build, const Node &node, llvm::ArrayRef<Expr> operands) {
  Values absorbed = idsOf(operands);
  Attrs attrs = node.attrs;
  for (const std::size_t side : {0, 1}) {
    const AttrKey<bool> &flag = side == 0 ? attr::transposeA : attr::transposeB;
    if (const Expr source = beforeMatrixTranspose(operands[side])) {
      absorbed[side] = source;
      attrs.set({flag, !attrs.get(flag)});
    }
  }
  return attrs == node.attrs ? Expr() : build.create(node.op, absorbed, attrs);
}

Expr simplifyReduction(const Node &node, Expr x, IntsRef shape) {
  const auto isUnit = [&](std::int64_t axis) { return x.dim(axis) == 1; };
  return llvm::all_of(node.attrs.get(attr::axes), isUnit) ? reshapeOnce(x, shape) : Expr();
}

/// The result of an elementwise op that does nothing, or something simpler, before broadcasting.
Expr dropIdentity(Op op, llvm::ArrayRef<Expr> in) {
  const auto is = [&](std::size_t index, double value) { return uniformValue(in[index]) == value; };
  switch (op) {
  case Op::Add:
    return is(1, 0) ? in[0] : is(0, 0) ? in[1] : Expr();
  case Op::Sub:
    return is(1, 0) ? in[0] : Expr();
  case Op::Mul:
    return is(1, 1) ? in[0] : is(0, 1) ? in[1] : Expr();
  case Op::LogicalAnd:
    return dropIdentity(Op::Mul, in);
  case Op::LogicalOr:
    return dropIdentity(Op::Add, in);
  case Op::RealDiv:
  case Op::Div:
    return is(1, 1) ? in[0] : Expr();
  case Op::Pow:
    return is(1, 1) ? in[0] : is(1, 2) ? in[0] * in[0] : Expr();
  case Op::Select:
    return is(0, 1) ? in[1] : is(0, 0) ? in[2] : Expr();
  case Op::Neg:
  case Op::LogicalNot: {
    const Exprs inner = operandsOf(in[0], op);
    return inner.empty() ? Expr() : inner[0];
  }
  default:
    return {};
  }
}

/// The smallest tensor that broadcasts to x.
Expr beforeBroadcast(Expr x) {
  if (const Exprs inner = operandsOf(x, Op::BroadcastTo); !inner.empty())
    return inner[0];
  const Literal *literal = x.builder().graph().constantOf(x);
  if (literal && literal->isSplat() && x.type().elements() > 1)
    return x.builder().constant(Literal(x.dtype(), {}, literal->bytes()));
  return x;
}

/// Elementwise ops broadcast by themselves, so a broadcast moves behind them, where it may vanish.
Expr simplifyElementwise(Builder &build, const Node &node, llvm::ArrayRef<Expr> operands,
                         IntsRef shape) {
  Exprs small;
  for (const Expr operand : operands)
    small.push_back(beforeBroadcast(operand));
  Expr result = dropIdentity(node.op, small);
  if (!result && idsOf(small) != idsOf(operands))
    result = build.create(node.op, idsOf(small), node.attrs);
  return result ? broadcastTo(result, shape) : Expr();
}

Expr simplifyNode(Builder &build, const Node &node, llvm::ArrayRef<Expr> in, IntsRef shape) {
  switch (node.op) {
  case Op::Reshape:
    return reshapeOnce(in[0], shape);
  case Op::Transpose:
    return simplifyTranspose(in[0], node.attrs.get(attr::perm));
  case Op::MatMul:
  case Op::BatchMatMul:
    return absorbTransposes(build, node, in);
  case Op::BroadcastTo:
    if (in[0].type().elements() == elementCount(shape) && in[0].type().elements() > 0)
      return reshapeOnce(in[0], shape);
    return broadcastTo(beforeBroadcast(in[0]), shape);
  case Op::Tile:
  case Op::Pad:
    return shape.equals(in[0].shape()) ? in[0] : Expr();
  case Op::Concat:
    return in.size() == 1 ? in[0] : Expr();
  case Op::TensorMove:
    return {};
  case Op::Cast:
    if (const Expr simpler = simplifyCast(in[0], node.attrs.get(attr::dstType)))
      return simpler;
    break;
  default:
    break;
  }
  const OpKind kind = opInfo(node.op).kind;
  if (kind == OpKind::Reduction)
    return simplifyReduction(node, in[0], shape);
  return kind == OpKind::Elementwise && !isComposite(node.op)
             ? simplifyElementwise(build, node, in, shape)
             : Expr();
}

} // namespace

void simplifyAlgebra(Graph &graph) {
  applyPeephole(graph, [](Builder &build, const Node &node, llvm::ArrayRef<Expr> operands,
                          llvm::ArrayRef<Type> results) {
    const Expr result = simplifyNode(build, node, operands, results[0].shape);
    return result ? Exprs{result} : Exprs();
  });
}

} // namespace gradfuse
