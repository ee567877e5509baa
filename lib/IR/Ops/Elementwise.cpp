#include "Ops/Families.h"

namespace gradfuse {

static Shape commonShapeOf(TypesRef operands) {
  Shape shape = operands.front().shape;
  for (const Type &type : operands.drop_front())
    if (type.shape != shape)
      shape = broadcastShapes(shape, type.shape);
  return shape;
}

Types inferBroadcast(const Operation & /*operation*/, TypesRef operands) {
  requireSameDType(operands);
  return {{operands.front().dtype, commonShapeOf(operands)}};
}

Types inferFloatBroadcast(const Operation &operation, TypesRef operands) {
  requireFloat(operands.front());
  return inferBroadcast(operation, operands);
}

static Types inferIntegerBroadcast(const Operation &operation, TypesRef operands) {
  requireInteger(operands.front());
  return inferBroadcast(operation, operands);
}

static void requireBool(const Type &type) {
  if (type.dtype != DType::Bool)
    fail("expected bool, found {}", dtypeName(type.dtype));
}

static Types inferLogical(const Operation &operation, TypesRef operands) {
  requireBool(operands.front());
  return inferBroadcast(operation, operands);
}

static Types inferPredicate(const Operation & /*operation*/, TypesRef operands) {
  requireSameDType(operands);
  return {{DType::Bool, commonShapeOf(operands)}};
}

static Types inferSelect(const Operation & /*operation*/, TypesRef operands) {
  requireBool(operands[0]);
  requireSameDType(operands.drop_front());
  return {{operands[1].dtype, commonShapeOf(operands)}};
}

static Types inferCast(const Operation &operation, TypesRef operands) {
  return {{operation.attrs.get(attr::dstType), operands[0].shape}};
}

static Types inferRound(const Operation & /*operation*/, TypesRef operands) {
  return {{DType::Int32, operands[0].shape}};
}

OpRows elementwiseOps() {
  using enum Op;
  OpRows rows{{Cast, OpKind::Elementwise, 1, inferCast, {&attr::dstType}}};
  const auto add = [&](std::size_t operands, TypeRule infer, std::initializer_list<Op> ops) {
    for (const Op op : ops)
      rows.push_back({op, OpKind::Elementwise, operands, infer});
  };
  add(1, inferBroadcast, {Abs, Neg, Sign, Floor, Rint, StopGradient, TensorMove});
  add(1, inferRound, {Round});
  add(1, inferFloatBroadcast,
      {Exp, Expm1, Log,  Log1p, Sqrt, Rsqrt, Reciprocal, Erf,   Sin,   Cos,
       Tan, Asin,  ACos, Atan,  Sinh, Cosh,  Tanh,       Asinh, Acosh, Atanh});
  add(1, inferPredicate, {IsNan, IsInf, IsFinite});
  add(1, inferLogical, {LogicalNot});
  add(1, inferIntegerBroadcast, {Invert});
  add(2, inferBroadcast,
      {Add, Sub, Mul, RealDiv, Div, FloorDiv, Mod, FloorMod, Pow, Maximum, Minimum});
  add(2, inferFloatBroadcast, {Atan2});
  add(2, inferPredicate, {Equal, NotEqual, Less, LessEqual, Greater, GreaterEqual});
  add(2, inferLogical, {LogicalAnd, LogicalOr});
  add(2, inferIntegerBroadcast, {BitwiseAnd, BitwiseOr, BitwiseXor, LeftShift, RightShift});
  add(3, inferSelect, {Select});
  return rows;
}

} // namespace gradfuse
