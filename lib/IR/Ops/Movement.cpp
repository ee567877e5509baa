// Constants, views, and the ops that only move elements.
#include "Ops/Families.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse {

/// The attribute's list, of that length, with each entry within least..maxElements.
static const Ints &listAttr(const Operation &operation, const AttrKey<Ints> &key,
                            std::size_t length, std::int64_t least) {
  const Ints &values = operation.attrs.get(key);
  if (values.size() != length)
    fail("{} must have {} entries, but is {}", key.name, length, toString(values));
  for (const std::int64_t value : values)
    if (value < least || value > maxElements)
      fail("{} is out of range in {} {}", value, key.name, toString(values));
  return values;
}

static Types inferConstant(const Operation &operation, TypesRef /*operands*/) {
  return {operation.attrs.get(attr::value).type()};
}

static Types inferDeclaredShape(const Operation &operation, TypesRef operands) {
  return {{operands[0].dtype, operation.attrs.get(attr::shape)}};
}

static Types inferReshape(const Operation &operation, TypesRef operands) {
  const Shape &shape = operation.attrs.get(attr::shape);
  if (elementCount(shape) != operands[0].elements())
    fail("cannot reshape {} elements to {}", operands[0].elements(), toString(shape));
  return inferDeclaredShape(operation, operands);
}

static Types inferExpandDims(const Operation &operation, TypesRef operands) {
  Type result = operands[0].plain();
  result.shape.insert(result.shape.begin() + checkedAxis(operation, result.rank() + 1), 1);
  return {result};
}

static Types inferBroadcastTo(const Operation &operation, TypesRef operands) {
  const Shape &shape = operation.attrs.get(attr::shape);
  if (broadcastShapes(operands[0].shape, shape) != shape)
    fail("cannot broadcast to {}", toString(shape));
  return inferDeclaredShape(operation, operands);
}

static Types inferTile(const Operation &operation, TypesRef operands) {
  Type result = operands[0].plain();
  const Ints &multiples = listAttr(operation, attr::multiples, result.rank(), 0);
  for (std::size_t axis = 0; axis < multiples.size(); ++axis)
    result.shape[axis] = elementCount({result.shape[axis], multiples[axis]});
  return {result};
}

static Types inferTranspose(const Operation &operation, TypesRef operands) {
  const Type &x = operands[0];
  const Ints &perm = operation.attrs.get(attr::perm);
  const Ints axes = axisRange(0, x.rank());
  if (!std::is_permutation(perm.begin(), perm.end(), axes.begin(), axes.end()))
    fail("{} is no permutation of the axes", toString(perm));
  Shape shape;
  for (const std::int64_t axis : perm)
    shape.push_back(x.shape[axis]);
  return {{x.dtype, shape}};
}

static Types inferConcat(const Operation &operation, TypesRef operands) {
  requireSameDType(operands);
  Type result = operands[0].plain();
  const std::int64_t axis = checkedAxis(operation, result.rank());
  std::int64_t total = 0;
  for (const Type &part : operands) {
    requireRank(part, result.rank(), "each part");
    result.shape[axis] = part.shape[axis];
    requireShape(part, result.shape, "a part");
    total = elementCount(total + part.shape[axis]);
  }
  result.shape[axis] = total;
  return {result};
}

static std::size_t countSplitResults(const Operation &operation, std::size_t /*operands*/) {
  return operation.attrs.get(attr::sizes).size();
}

static Types inferSplit(const Operation &operation, TypesRef operands) {
  const Type &x = operands[0];
  const std::int64_t axis = checkedAxis(operation, x.rank());
  const Ints &sizes = operation.attrs.get(attr::sizes);
  Types results;
  std::int64_t total = 0;
  for (const std::int64_t size : sizes) {
    results.push_back(x.plain());
    results.back().shape[axis] = size;
    total = elementCount(total + elementCount(size));
  }
  if (total != x.shape[axis] || sizes.empty())
    fail("the sizes {} do not add up to {}", toString(sizes), x.shape[axis]);
  return results;
}

static Shape slicedShape(const Operation &operation, IntsRef whole) {
  const Ints &begin = listAttr(operation, attr::begin, whole.size(), -1);
  const Ints &end = listAttr(operation, attr::end, whole.size(), -1);
  const Ints &strides = listAttr(operation, attr::strides, whole.size(), -maxElements);
  Shape shape;
  for (std::size_t axis = 0; axis < whole.size(); ++axis) {
    const std::int64_t step = strides[axis];
    if (step == 0)
      fail("a stride is zero");
    const std::int64_t span = step > 0 ? end[axis] - begin[axis] : begin[axis] - end[axis];
    const std::int64_t count = span > 0 ? ceilDiv(span, std::abs(step)) : 0;
    const auto inside = [&](std::int64_t index) { return index >= 0 && index < whole[axis]; };
    if (count > 0 && !(inside(begin[axis]) && inside(begin[axis] + (count - 1) * step)))
      fail("the slice {}:{}:{} leaves axis {}", begin[axis], end[axis], step, axis);
    shape.push_back(count);
  }
  return shape;
}

static Types inferStridedSlice(const Operation &operation, TypesRef operands) {
  return {{operands[0].dtype, slicedShape(operation, operands[0].shape)}};
}

static Types inferStridedSliceGrad(const Operation &operation, TypesRef operands) {
  requireShape(operands[0], slicedShape(operation, operation.attrs.get(attr::shape)), "the slice");
  return inferDeclaredShape(operation, operands);
}

static Types inferPad(const Operation &operation, TypesRef operands) {
  Type result = operands[0].plain();
  const Ints &pads = listAttr(operation, attr::pads, 2 * result.rank(), 0);
  for (std::size_t side = 0; side < pads.size(); ++side)
    result.shape[side % result.rank()] += pads[side];
  return {result};
}

static Types inferTransData(const Operation &operation, TypesRef operands) {
  return {{operands[0].dtype, operation.attrs.getOr(attr::shape, operands[0].shape)}};
}

OpRows movementOps() {
  using enum OpKind;
  return {
      {Op::Constant, Constant, 0, inferConstant, {&attr::value}},
      {Op::Reshape, View, 1, inferReshape, {&attr::shape}},
      {Op::ExpandDims, View, 1, inferExpandDims, {&attr::axis}},
      {Op::Reformat, View, 1, inferDeclaredShape, {&attr::shape}},
      {Op::BroadcastTo, Other, 1, inferBroadcastTo, {&attr::shape}},
      {Op::Tile, Other, 1, inferTile, {&attr::multiples}},
      {Op::Transpose, Other, 1, inferTranspose, {&attr::perm}},
      {Op::Concat, Other, {1, OpInfo::anyCount}, inferConcat, {&attr::axis}},
      {.op = Op::Split,
       .kind = Other,
       .operands = 1,
       .infer = inferSplit,
       .attrs = {&attr::axis, &attr::sizes},
       .countResults = countSplitResults},
      {Op::StridedSlice, Other, 1, inferStridedSlice, {&attr::begin, &attr::end, &attr::strides}},
      {Op::StridedSliceGrad,
       Other,
       1,
       inferStridedSliceGrad,
       {&attr::shape, &attr::begin, &attr::end, &attr::strides}},
      {Op::Pad, Other, 1, inferPad, {&attr::pads, &attr::padValue}},
      {Op::TransData, Other, 1, inferTransData, {&attr::shape}},
  };
}

} // namespace gradfuse
