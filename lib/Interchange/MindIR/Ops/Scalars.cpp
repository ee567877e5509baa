// Python's numbers, which an export with dynamic dims uses to compute shapes.
#include "MindIR/Importers.h"

namespace gradfuse::mindir {
namespace {

/// A known scalar becomes a number again, so that it takes the dtype of a tensor beside it.
Value asNumber(const Call &call, Expr scalar) {
  const std::optional<Literal> known = call.block().folded(reshape(scalar, {})).literal();
  return known ? Value::numberAt(*known, 0) : reshape(scalar, {});
}

Value importScalarBinary(const Call &call) {
  const auto [a, b] = call.promoted();
  const DType dtype = call.mainOp() == Op::RealDiv ? DType::Float64 : a.dtype();
  return asNumber(call, binary(call.mainOp(), cast(a, dtype), cast(b, dtype)));
}

Value importScalarUnary(const Call &call) {
  return asNumber(call, unary(call.mainOp(), call.tensor(0)));
}

Value importScalarCast(const Call &call) {
  return asNumber(call, call.tensor(0, call.setting(1, "dtype").dtype()));
}

Value importToTensor(const Call &call) {
  const Value &source = call.argument(0);
  Expr numbers = indexList(call.builder(), {});
  if (!source.as(CompoundKind::Tuple))
    numbers = call.tensor(0);
  else if (!source.items().empty())
    numbers = stack(call.tensorList(), 0);
  return cast(numbers, call.setting(1, "dtype").dtype(numbers.dtype()));
}

Value importToTuple(const Call &call) {
  std::vector<Value> items;
  for (const Expr element : unstack(flattenFrom(call.tensor(0), 0), 0))
    items.push_back(asNumber(call, element));
  return Value::tuple(std::move(items));
}

} // namespace

OpRows scalarOps() {
  return {
      {"ScalarAdd scalar_add", importScalarBinary, Op::Add},
      {"ScalarSub scalar_sub", importScalarBinary, Op::Sub},
      {"ScalarMul scalar_mul", importScalarBinary, Op::Mul},
      {"ScalarDiv scalar_div", importScalarBinary, Op::RealDiv},
      {"ScalarFloorDiv ScalarFloordiv scalar_floordiv", importScalarBinary, Op::FloorDiv},
      {"ScalarMod scalar_mod", importScalarBinary, Op::FloorMod},
      {"ScalarPow scalar_pow", importScalarBinary, Op::Pow},
      {"ScalarMax", importScalarBinary, Op::Maximum},
      {"ScalarMin", importScalarBinary, Op::Minimum},
      {"ScalarEq scalar_eq bool_eq", importScalarBinary, Op::Equal},
      {"ScalarLt scalar_lt", importScalarBinary, Op::Less},
      {"ScalarLe scalar_le", importScalarBinary, Op::LessEqual},
      {"ScalarGt scalar_gt", importScalarBinary, Op::Greater},
      {"ScalarGe scalar_ge", importScalarBinary, Op::GreaterEqual},
      {"bool_and", importScalarBinary, Op::LogicalAnd},
      {"bool_or", importScalarBinary, Op::LogicalOr},
      {"BoolNot bool_not", importScalarUnary, Op::LogicalNot},
      {"ScalarUsub scalar_usub", importScalarUnary, Op::Neg},
      {"ScalarBool", [](const Call &call) { return asNumber(call, call.tensor(0, DType::Bool)); },
       Op::Cast},
      {"ScalarCast", importScalarCast, Op::Cast},
      {"TensorToScalar ScalarUadd", [](const Call &call) { return asNumber(call, call.tensor(0)); },
       Op::Reshape},
      {"ScalarToTensor TupleToTensor ListToTensor", importToTensor, Op::Cast},
      {"TensorToTuple TensorToList", importToTuple, Op::Split},
      {"Shape", [](const Call &call) { return Value::tupleOfIntegers(call.tensor(0).shape()); },
       Op::Constant},
      {"TensorShape DynamicShape",
       [](const Call &call) -> Value { return indexList(call.builder(), call.tensor(0).shape()); },
       Op::Constant},
      {"Rank", [](const Call &call) { return Value::of(call.tensor(0).rank()); }, Op::Constant},
      {"Size", [](const Call &call) { return Value::of(call.tensor(0).type().elements()); },
       Op::Constant},
      {"DType", [](const Call &call) { return Value::of(call.tensor(0).dtype()); }, Op::Constant},
  };
}

} // namespace gradfuse::mindir
