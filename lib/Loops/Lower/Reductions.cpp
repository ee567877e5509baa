// Ops that combine or order the elements along axes.
#include "Lower/Families.h"
#include "gradfuse/Eval/Geometry.h"
#include "gradfuse/Support/Error.h"

namespace gradfuse::loops {
namespace {

/// The first operand as [outer, the op's axis, inner].
Array aroundAxis(const ArrayOp &primitive) {
  const AroundAxis shape(primitive[0].shape, primitive.attrs.get(attr::axis));
  return primitive[0].reshaped({shape.outer, shape.size, shape.inner});
}

Array argExtreme(Arrays &arrays, const ArrayOp &primitive) {
  const Array x = aroundAxis(primitive);
  if (x.shape[1] == 0 && primitive.result().elements() > 0)
    fail("an axis of size 0 has no index to give");
  arrays.inMemory(x); // Finding the extreme and finding its position must see the same bits.
  const Array extreme = arrays.reduce(primitive.op == Op::Argmax ? Op::Maximum : Op::Minimum, x, 1);
  return arrays.cast(firstPositionOf(arrays, extreme, x, arrays.positions({x.shape[1], 1}), 1),
                     primitive.result().dtype);
}

Array cumulate(Arrays &arrays, const ArrayOp &primitive) {
  const DType dtype = primitive[0].dtype, wide = isFloat(dtype) ? DType::Float64 : dtype;
  const Array x = arrays.cast(aroundAxis(primitive), wide);
  if (x.elements() == 0)
    return primitive[0];
  const ScanCall scan{.input = arrays.inMemory(x),
                      .combine = primitive.op == Op::CumSum ? Op::Add : Op::Mul,
                      .outer = x.shape[0],
                      .size = x.shape[1],
                      .inner = x.shape[2],
                      .reverse = primitive.attrs.get(attr::reverse),
                      .exclusive = primitive.attrs.get(attr::exclusive)};
  return arrays.cast(arrays.call(scan, wide, x.shape), dtype);
}

ArrayList topK(Arrays &arrays, const ArrayOp &primitive) {
  const Array x = aroundAxis(primitive);
  const std::int64_t outer = x.shape[0], size = x.shape[1], inner = x.shape[2];
  const Shape shape{outer, primitive.attrs.get(attr::k), inner};
  const DType keyType = isFloat(x.dtype)      ? DType::Float64
                        : isUnsigned(x.dtype) ? DType::UInt64
                                              : DType::Int64;
  const TopKCall search{.keys = arrays.inMemory(arrays.cast(x, keyType)),
                        .outer = outer,
                        .size = size,
                        .inner = inner,
                        .k = shape[1],
                        .smallest = primitive.attrs.get(attr::smallest)};
  const Array indices = arrays.call(search, DType::Int64, shape);
  return {arrays.lookup(x, {shape, {size * inner, 0, 1}}, {{indices.term, size, inner}}),
          arrays.cast(indices, primitive.attrs.getOr(attr::dstType, DType::Int64))};
}

Array anyAboveZero(Arrays &arrays, const ArrayOp &primitive) {
  const Array &x = primitive[0];
  const Array above = arrays.map(Op::Greater, {x, arrays.splat(x.dtype, {}, 0)}, DType::Bool);
  return arrays.cast(arrays.reduce(Op::Maximum, above, axisRange(0, x.rank())),
                     primitive.result().dtype);
}

} // namespace

Array firstPositionOf(Arrays &arrays, const Array &extreme, const Array &x, const Array &positions,
                      IntsRef axes) {
  Array matches = arrays.map(Op::Equal, {x, extreme}, DType::Bool);
  if (isFloat(x.dtype))
    matches = arrays.map(Op::LogicalOr, {matches, arrays.map(Op::IsNan, x, DType::Bool)});
  const Array none = arrays.neutral(Op::Minimum, positions.dtype);
  return arrays.reduce(Op::Minimum, arrays.map(Op::Select, {matches, positions, none}), axes);
}

ArrayList lowerReduction(Arrays &arrays, const ArrayOp &primitive) {
  const auto reduceWith = [&](Op combine) -> ArrayList {
    return {arrays.reduce(combine, primitive[0], primitive.attrs.get(attr::axes))};
  };
  switch (primitive.op) {
  case Op::ReduceSum:
    return reduceWith(Op::Add);
  case Op::ReduceProd:
    return reduceWith(Op::Mul);
  case Op::ReduceMax:
    return reduceWith(Op::Maximum);
  case Op::ReduceMin:
    return reduceWith(Op::Minimum);
  case Op::Argmax:
  case Op::Argmin:
    return {argExtreme(arrays, primitive)};
  case Op::ElemAny:
    return {anyAboveZero(arrays, primitive)};
  case Op::CumSum:
  case Op::CumProd:
    return {cumulate(arrays, primitive)};
  case Op::TopK:
    return topK(arrays, primitive);
  default:
    return {};
  }
}

} // namespace gradfuse::loops
