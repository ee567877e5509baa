// Formulas for views, copies, writes in place, and scatters.
#include "Common/Building.h"
#include "Common/Slicing.h"
#include "Onnx/Export/Formulas.h"

namespace gradfuse::onnx::exporting {
namespace {

/// Puts `step - 1` zeros between the neighbours on an axis.
Expr spreadOut(Expr x, std::int64_t axis, std::int64_t step) {
  if (step == 1 || x.dim(axis) == 1)
    return x;
  Ints pads(2 * (x.rank() + 1), 0);
  pads[x.rank() + 1 + axis + 1] = step - 1;
  Shape shape = x.shape();
  shape[axis] *= step;
  return slice(reshape(importing::pad(unsqueeze(x, axis + 1), pads), shape), axis, 0,
               shape[axis] - step + 1);
}

Expr sliceAmongZeros(Expr part, const Attrs &attrs, const Shape &whole) {
  const std::int64_t rank = part.rank();
  Ints pads(2 * rank);
  for (std::int64_t axis = 0; axis < rank; ++axis) {
    const std::int64_t step = attrs.get(attr::strides)[axis], last = part.dim(axis) - 1;
    pads[axis] = attrs.get(attr::begin)[axis];
    if (step < 0) {
      part = importing::flip(part, axis);
      pads[axis] += last * step;
    }
    part = spreadOut(part, axis, step < 0 ? -step : step);
    pads[rank + axis] = whole[axis] - pads[axis] - part.dim(axis);
  }
  return importing::pad(part, pads);
}

/// Sees x as rows, one for each place on its first `depth` axes. ONNX's ScatterND would say that
/// directly, but onnxruntime's threads race in it where an index repeats.
Expr scatterRows(Expr x, std::int64_t depth, Expr rows, Expr updates, ScatterMode mode) {
  const IntsRef shape = x.shape();
  const std::int64_t count = rows.type().elements(), width = elementCount(shape.drop_front(depth));
  return reshape(
      importing::scatterElements(reshape(x, {elementCount(shape.take_front(depth)), width}),
                                 broadcastTo(reshape(rows, {count, 1}), {count, width}),
                                 reshape(updates, {count, width}), 0, mode),
      shape);
}

Expr scatterAtCoordinates(Expr x, Expr indices, Expr updates, ScatterMode mode) {
  const std::int64_t depth = indices.dim(-1);
  if (depth == 1)
    return scatterRows(x, depth, indices, updates, mode);
  Shape column = indices.shape();
  column.back() = 1;
  Expr rows = x.builder().splat(DType::Int64, column, 0);
  for (std::int64_t axis = 0; axis < depth; ++axis) {
    const Expr index = cast(slice(indices, -1, axis, axis + 1), DType::Int64);
    rows = rows * x.dim(axis) + where(less(index, 0), index + x.dim(axis), index);
  }
  return scatterRows(x, depth, rows, updates, mode);
}

/// ONNX's OneHot would count a negative index from the end.
Expr oneHot(const FormulaCall &call) {
  const std::int64_t axis = call.attrs.get(attr::axis);
  const Expr indices = unsqueeze(cast(call.in[0], DType::Int64), axis);
  const Expr classes =
      importing::iota(call.build, call.attrs.get(attr::depth), axis, indices.rank());
  return where(equal(indices, classes), reshape(call.in[1], {}), reshape(call.in[2], {}));
}

} // namespace

Exprs movementFormula(const FormulaCall &call) {
  const Exprs &in = call.in;
  const Type &result = call.results.front();
  switch (call.op) {
  case Op::StopGradient:
  case Op::TensorMove:
  case Op::Broadcast:
    return in;
  case Op::AllReduce:
    fail("ONNX has no op for AllReduce; compile without --data-parallel");
  case Op::Assign:
  case Op::InplaceAssign:
    return {in.back()};
  case Op::ExpandDims:
  case Op::Reformat:
  case Op::TransData:
    return {reshape(in[0], result.shape)};
  case Op::StridedSlice:
  case Op::Transpose:
  case Op::Tile:
  case Op::Pad:
    return result.rank() == 0 ? in : Exprs();
  case Op::StridedSliceGrad:
    return {sliceAmongZeros(in[0], call.attrs, result.shape)};
  case Op::GatherNd:
    return in[1].dim(-1) == 0 ? Exprs{broadcastTo(in[0], result.shape)} : Exprs();
  case Op::UnsortedSegmentSum:
    return {scatterRows(call.build.splat(result.dtype, result.shape, 0), 1, in[1], in[0],
                        ScatterMode::Add)};
  case Op::TensorScatterAdd:
    return {scatterAtCoordinates(in[0], in[1], in[2], ScatterMode::Add)};
  case Op::TensorScatterUpdate:
    return {scatterAtCoordinates(in[0], in[1], in[2], ScatterMode::Replace)};
  case Op::OneHot:
    return {oneHot(call)};
  default:
    return {};
  }
}

} // namespace gradfuse::onnx::exporting
