// Ops that move elements: views of their operand, or pieces of a larger array.
#include "Access.h"
#include "Lower/Lower.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::codegen {
namespace {

StridedView sliceView(const Attrs &attrs, IntsRef whole, IntsRef part) {
  StridedView view = StridedView::box(whole, part, attrs.get(attr::begin));
  for (std::size_t axis = 0; axis < part.size(); ++axis)
    view.strides[axis] *= part[axis] > 1 ? attrs.get(attr::strides)[axis] : 0;
  return view;
}

StridedView tileView(IntsRef shape, IntsRef multiples) {
  StridedView view;
  for (const auto [times, size, stride] : llvm::zip(multiples, shape, stridesOf(shape))) {
    view.shape.append({times, size});
    view.strides.append({0, stride});
  }
  return view;
}

Array concatenate(Arrays &arrays, const Primitive &primitive) {
  const Shape &shape = primitive.result().shape;
  const std::int64_t axis = primitive.attrs.get(attr::axis);
  std::vector<Piece> pieces;
  Ints corner(shape.size(), 0);
  for (const Array &operand : primitive.operands) {
    pieces.push_back({operand, StridedView::box(shape, operand.shape, corner)});
    corner[axis] += operand.shape[axis];
  }
  return arrays.assemble(shape, pieces);
}

ArrayList splitAlongAxis(Arrays &arrays, const Primitive &primitive) {
  const Array &x = primitive[0];
  const std::int64_t axis = primitive.attrs.get(attr::axis);
  ArrayList parts;
  Ints corner(x.shape.size(), 0);
  for (const Type &part : primitive.results) {
    parts.push_back(arrays.view(x, StridedView::box(x.shape, part.shape, corner)));
    corner[axis] += part.shape[axis];
  }
  return parts;
}

} // namespace

ArrayList lowerMovement(Arrays &arrays, const Primitive &primitive) {
  const Array &x = primitive[0];
  const Attrs &attrs = primitive.attrs;
  const Shape &shape = primitive.result().shape;
  switch (primitive.op) {
  case Op::Reshape:
  case Op::ExpandDims:
  case Op::TransData: // Layouts are applied where a kernel meets its tensors.
    if (x.elements() != primitive.result().elements())
      return {};
    return {x.reshaped(shape)};
  case Op::BroadcastTo:
    return {arrays.broadcast(x, shape)};
  case Op::Tile:
    return {arrays.view(x, tileView(x.shape, attrs.get(attr::multiples))).reshaped(shape)};
  case Op::Transpose:
    return {arrays.transpose(x, attrs.get(attr::perm))};
  case Op::Concat:
    return {concatenate(arrays, primitive)};
  case Op::Split:
    return splitAlongAxis(arrays, primitive);
  case Op::StridedSlice:
    return {arrays.view(x, sliceView(attrs, x.shape, shape))};
  case Op::StridedSliceGrad:
    return {arrays.assemble(shape, Piece{x, sliceView(attrs, shape, x.shape)},
                            arrays.splat(x.dtype, {}, 0))};
  case Op::Pad: {
    const IntsRef before = IntsRef(attrs.get(attr::pads)).take_front(shape.size());
    return {arrays.assemble(shape, Piece{x, StridedView::box(shape, x.shape, before)},
                            arrays.splat(x.dtype, {}, attrs.getOr(attr::padValue, 0)))};
  }
  default:
    return {};
  }
}

} // namespace gradfuse::codegen
