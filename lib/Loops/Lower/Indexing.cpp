// Gathers and scatters. A gather and the scatter that is its gradient share their addressing.
#include "Lower/Families.h"
#include "gradfuse/Eval/Geometry.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <utility>

namespace gradfuse::loops {
namespace {

/// Where each element that is gathered or scattered lies in the indexed array.
struct Addressing {
  StridedView view;
  Indices indices;
};

Addressing alongAxis(Arrays &arrays, IntsRef data, const Array &indices, std::int64_t axis) {
  const auto [outer, size, inner] = AroundAxis(data, axis);
  const Shape moved{outer, indices.elements(), inner};
  return {{moved, {size * inner, 0, 1}},
          {{arrays.view(indices, {moved, {0, 1, 0}}).term, size, inner}}};
}

Addressing byElement(IntsRef data, const Array &indices, std::int64_t axis) {
  StridedView view = StridedView::box(data, indices.shape);
  const std::int64_t stride = std::exchange(view.strides[axis], 0);
  return {view, {{indices.term, data[axis], stride}}};
}

Addressing byCoordinates(Arrays &arrays, IntsRef data, const Array &indices) {
  const std::int64_t depth = indices.shape.back();
  const Shape moved{elementCount(IntsRef(indices.shape).drop_back()),
                    elementCount(data.drop_front(depth))};
  Addressing addressing{{moved, {0, 1}}, {}};
  for (std::int64_t axis = 0; axis < depth; ++axis)
    addressing.indices.push_back(
        {arrays.view(indices, {moved, {depth, 0}, axis}).term, data[axis], stridesOf(data)[axis]});
  return addressing;
}

/// Generated code reports a bad index and goes on with element 0. An empty array has no element 0,
/// so indexing one becomes only the report.
std::optional<Array> refuseEmpty(Arrays &arrays, const Array &data, const Addressing &addressing,
                                 IntsRef result) {
  if (data.elements() > 0 || elementCount(addressing.view.shape) == 0)
    return std::nullopt;
  return arrays.call(EmptyAxisErrorCall{}, data.dtype, result);
}

Array gatherFrom(Arrays &arrays, const ArrayOp &primitive, const Addressing &addressing) {
  const Shape &shape = primitive.result().shape;
  if (const std::optional<Array> refused = refuseEmpty(arrays, primitive[0], addressing, shape))
    return *refused;
  return arrays.lookup(primitive[0], addressing.view, addressing.indices).reshaped(shape);
}

/// The updates of one element follow each other. Where those are many, this deals them out to
/// several copies of the array, and adds the copies up.
std::optional<Array> addInParts(Arrays &arrays, const Array &base, const Array &updates,
                                Addressing addressing) {
  constexpr std::int64_t mostParts = 256, fewestTermsOfPart = 16;
  StridedView &view = addressing.view;
  const auto axis = llvm::find(view.strides, 0) - view.strides.begin();
  std::int64_t parts =
      std::min(mostParts, updates.elements() / base.elements() / fewestTermsOfPart);
  while (parts > 1 && view.shape[axis] % parts != 0)
    --parts;
  if (parts < 2)
    return std::nullopt;
  view.shape[axis] /= parts;
  view.shape.insert(view.shape.begin() + axis, parts);
  view.strides.insert(view.strides.begin() + axis, base.elements());
  const Array zeros = arrays.splat(widenHalf(base.dtype), {parts, base.elements()}, 0);
  const Array copies = arrays.update(zeros, {updates, view}, Op::Add, addressing.indices);
  const Array sums = arrays.reduce(Op::Add, copies, 0).reshaped(base.shape);
  return arrays.cast(arrays.map(Op::Add, {arrays.widened(base), sums}), base.dtype);
}

Array scatterInto(Arrays &arrays, const Array &base, const Array &updates,
                  const Addressing &addressing, std::optional<Op> combine) {
  if (const std::optional<Array> refused = refuseEmpty(arrays, base, addressing, base.shape))
    return *refused;
  if (arrays.kernel().hasManyThreads && combine == Op::Add && base.elements() > 0)
    if (const std::optional<Array> sums = addInParts(arrays, base, updates, addressing))
      return *sums;
  return arrays.update(base, {updates, addressing.view}, combine, addressing.indices);
}

std::optional<Op> combinerOf(ScatterMode mode) {
  switch (mode) {
  case ScatterMode::Add:
    return Op::Add;
  case ScatterMode::Mul:
    return Op::Mul;
  case ScatterMode::Max:
    return Op::Maximum;
  case ScatterMode::Min:
    return Op::Minimum;
  case ScatterMode::Replace:
    break;
  }
  return std::nullopt;
}

Array oneHot(Arrays &arrays, const ArrayOp &primitive) {
  const IntsRef shape = primitive.result().shape;
  const auto [outer, depth, inner] = AroundAxis(shape, primitive.attrs.get(attr::axis));
  const Array classes = arrays.positions({depth, 1});
  const Array indices = primitive[0].reshaped({outer, 1, inner});
  const Array isHot =
      arrays.map(Op::Equal, {classes, arrays.cast(indices, classes.dtype)}, DType::Bool);
  return arrays.map(Op::Select, {isHot, primitive[1].reshaped({}), primitive[2].reshaped({})})
      .reshaped(shape);
}

} // namespace

bool addRowsInPlace(Arrays &arrays, llvm::ArrayRef<Array> operands, BufferId result) {
  const Array &weight = operands[0], &rows = operands[2];
  const auto liesInResult = [&](const Array &x) {
    const Term &term = arrays.kernel().terms[x.term];
    return term.kind == Term::Kind::Load && term.buffer == result;
  };
  if (isHalf(weight.dtype) || weight.elements() == 0 || !liesInResult(weight) || liesInResult(rows))
    return false;
  Addressing addressing = alongAxis(arrays, weight.shape, operands[1], 0);
  arrays.kernel().addJob({.kind = Job::Kind::Update,
                          .target = result,
                          .value = rows.term,
                          .place = addressing.view,
                          .combine = Op::Add,
                          .indices = std::move(addressing.indices)});
  return true;
}

ArrayList lowerIndexing(Arrays &arrays, const ArrayOp &primitive) {
  const Array &x = primitive[0];
  const std::int64_t axis = primitive.attrs.getOr(attr::axis, 0);
  switch (primitive.op) {
  case Op::Gather:
    return {gatherFrom(arrays, primitive, alongAxis(arrays, x.shape, primitive[1], axis))};
  case Op::GatherD:
    return {gatherFrom(arrays, primitive, byElement(x.shape, primitive[1], axis))};
  case Op::GatherNd:
    return {gatherFrom(arrays, primitive, byCoordinates(arrays, x.shape, primitive[1]))};
  case Op::UnsortedSegmentSum: {
    const Array zeros = arrays.splat(x.dtype, primitive.result().shape, 0);
    return {
        scatterInto(arrays, zeros, x, alongAxis(arrays, zeros.shape, primitive[1], 0), Op::Add)};
  }
  case Op::TensorScatterElements:
    return {scatterInto(arrays, x, primitive[2], byElement(x.shape, primitive[1], axis),
                        combinerOf(primitive.attrs.getOr(attr::reduction, ScatterMode::Replace)))};
  case Op::TensorScatterAdd:
    return {scatterInto(arrays, x, primitive[2], byCoordinates(arrays, x.shape, primitive[1]),
                        Op::Add)};
  case Op::TensorScatterUpdate:
    return {scatterInto(arrays, x, primitive[2], byCoordinates(arrays, x.shape, primitive[1]), {})};
  case Op::OneHot:
    return {oneHot(arrays, primitive)};
  default:
    return {};
  }
}

} // namespace gradfuse::loops
