// Ops that move elements: views of their operand, or pieces of a larger array.
#include "Lower/Families.h"
#include "gradfuse/Eval/Geometry.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::loops {
namespace {

Array concatenate(Arrays &arrays, const ArrayOp &primitive) {
  const Shape &shape = primitive.result().shape;
  const std::vector<StridedView> views =
      partViews(primitive.attrs, shape, typesOf(primitive.operands));
  std::vector<Piece> pieces;
  for (const auto [part, view] : llvm::zip(primitive.operands, views))
    pieces.push_back({part, view});
  return arrays.assemble(shape, pieces);
}

ArrayList splitAlongAxis(Arrays &arrays, const ArrayOp &primitive) {
  ArrayList parts;
  for (const StridedView &view : partViews(primitive.attrs, primitive[0].shape, primitive.results))
    parts.push_back(arrays.view(primitive[0], view));
  return parts;
}

} // namespace

ArrayList lowerMovement(Arrays &arrays, const ArrayOp &primitive) {
  const Array &x = primitive[0];
  const Attrs &attrs = primitive.attrs;
  const Shape &shape = primitive.result().shape;
  switch (primitive.op) {
  case Op::Reshape:
  case Op::ExpandDims:
  case Op::Reformat:
  case Op::TransData: // lowerKernel() applies layouts, as it loads inputs and stores results.
    if (x.elements() != primitive.result().elements())
      return {};
    return {x.reshaped(shape)};
  case Op::BroadcastTo:
    return {arrays.broadcast(x, shape)};
  case Op::Tile:
    return {arrays.view(x, tileView(attrs, x.shape)).reshaped(shape)};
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
  case Op::Pad:
    return {arrays.assemble(shape, Piece{x, unpaddedView(attrs, shape, x.shape)},
                            arrays.splat(x.dtype, {}, attrs.getOr(attr::padValue, 0)))};
  default:
    return {};
  }
}

} // namespace gradfuse::loops
