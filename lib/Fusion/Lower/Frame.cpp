#include "Lower/Frame.h"

#include "Lower/Lower.h"

#include "gradfuse/IR/DeviceShape.h"
#include "gradfuse/IR/Math.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>

namespace gradfuse::fusion {
namespace {

/// For each device axis, its axis in the extended shape. One that stands twice is blocked.
std::optional<Ints> axisPattern(const Type &type) {
  switch (type.layout.format) {
  case Format::NHWC:
    return Ints{0, 2, 3, 1};
  case Format::HWCN:
    return Ints{2, 3, 1, 0};
  case Format::NC1HWC0:
    return Ints{0, 1, 2, 3, 1};
  case Format::NDC1HWC0:
    return Ints{0, 2, 1, 3, 4, 1};
  case Format::FracZ:
    return type.layout.groups == 1 ? std::optional(Ints{1, 2, 3, 0, 0, 1}) : std::nullopt;
  case Format::FractalZ3D:
    return type.layout.groups == 1 ? std::optional(Ints{2, 1, 3, 4, 0, 0, 1}) : std::nullopt;
  case Format::FractalNZ: {
    const std::int64_t last = type.rank() - 1;
    Ints pattern = axisRange(0, last - 1);
    pattern.append({last, last - 1, last - 1, last});
    return pattern;
  }
  default:
    return std::nullopt;
  }
}

Shape sizesOf(const Pieces &pieces) {
  Shape sizes;
  for (const Piece &piece : pieces)
    sizes.push_back(piece.size);
  return sizes;
}

Expr viewPlain(Expr value, const Shape &shape) { return viewAs(value, {value.dtype(), shape}); }

} // namespace

std::optional<Pieces> piecesOf(const Type &type) {
  const std::optional<Ints> pattern = axisPattern(type);
  if (!pattern)
    return std::nullopt;
  const Shape extended = extendedShape(type);
  const Ints logicalAxes = extendedAxes(type);
  Pieces pieces;
  for (const std::int64_t *axis = pattern->begin(); axis != pattern->end(); ++axis) {
    std::int64_t size = extended[*axis];
    if (std::find(pattern->begin(), axis, *axis) != axis)
      size = blockSize;
    else if (llvm::count(*pattern, *axis) == 2)
      size = ceilDiv(size, blockSize);
    const auto *const logical = llvm::find(logicalAxes, *axis);
    if (logical == logicalAxes.end() && size > 1)
      return std::nullopt;
    pieces.push_back({logical == logicalAxes.end() ? -1 : logical - logicalAxes.begin(), size});
  }
  return pieces;
}

std::int64_t Frame::paddedSize(std::int64_t axis) const {
  return elementCount(sizesOf(piecesOver({axis})));
}

Type Frame::typeOver(DType dtype, IntsRef axes) const {
  if (axes.empty())
    return {dtype};
  Type type{dtype, {}, label_};
  for (const Piece &piece : pieces_)
    type.shape.push_back(llvm::is_contained(axes, piece.axis) ? piece.size : 1);
  return type;
}

Ints Frame::deviceAxes(IntsRef axes) const {
  Ints device = axisRange(0, static_cast<std::int64_t>(pieces_.size()));
  llvm::erase_if(
      device, [&](std::int64_t index) { return !llvm::is_contained(axes, pieces_[index].axis); });
  return device;
}

Pieces Frame::piecesOver(IntsRef axes) const {
  Pieces pieces = pieces_;
  llvm::erase_if(pieces, [&](const Piece &piece) {
    return piece.size == 1 || !llvm::is_contained(axes, piece.axis);
  });
  return pieces;
}

Ints Frame::axesOf(Expr value) const {
  Ints axes;
  for (std::int64_t index = 0; index < value.rank(); ++index)
    if (value.dim(index) > 1 && !llvm::is_contained(axes, pieces_[index].axis))
      axes.push_back(pieces_[index].axis);
  llvm::sort(axes);
  return axes;
}

Ints Frame::logicalOrder(const Pieces &pieces) {
  Ints order = axisRange(0, static_cast<std::int64_t>(pieces.size()));
  llvm::stable_sort(
      order, [&](std::int64_t a, std::int64_t b) { return pieces[a].axis < pieces[b].axis; });
  return order;
}

Expr Frame::fromPlain(Expr value, IntsRef axes) const {
  Shape sizes;
  Ints pads(axes.size(), 0);
  for (const std::int64_t axis : axes) {
    sizes.push_back(shape_[axis]);
    pads.push_back(paddedSize(axis) - shape_[axis]);
  }
  if (llvm::any_of(pads, [](std::int64_t pad) { return pad != 0; }))
    value = value.builder().create(Op::Pad, {viewPlain(value, sizes)}, {{attr::pads, pads}});

  const Pieces pieces = piecesOver(axes);
  if (const Ints order = logicalOrder(pieces); !llvm::is_sorted(order)) {
    Shape split;
    for (const std::int64_t index : order)
      split.push_back(pieces[index].size);
    value = transpose(viewPlain(value, split), inversePermutation(order));
  }
  return viewAs(value, typeOver(value.dtype(), axes));
}

Expr Frame::toPlain(Expr value) const {
  const Ints axes = axesOf(value);
  const Pieces pieces = piecesOver(axes);
  if (const Ints order = logicalOrder(pieces); !llvm::is_sorted(order))
    value = transpose(viewPlain(value, sizesOf(pieces)), order);

  Shape sizes;
  Shape padded;
  for (const std::int64_t axis : axes) {
    sizes.push_back(shape_[axis]);
    padded.push_back(paddedSize(axis));
  }
  if (sizes == padded)
    return value;
  return value.builder().create(Op::StridedSlice, {viewPlain(value, padded)},
                                {{attr::begin, Ints(axes.size(), 0)},
                                 {attr::end, sizes},
                                 {attr::strides, Ints(axes.size(), 1)}});
}

Expr Frame::mask(Expr value, IntsRef axes, double fill) const {
  for (const std::int64_t axis : axes) {
    if (paddedSize(axis) == shape_[axis])
      continue;
    Ints isData(paddedSize(axis), 0);
    std::fill_n(isData.begin(), shape_[axis], 1);
    const Shape shape = typeOver(DType::Bool, {axis}).shape;
    value = select(Literal::ofIntegers(DType::Bool, shape, isData), value, fill);
  }
  return value;
}

Expr Frame::select(const Literal &isData, Expr value, double fill) const {
  Builder &build = value.builder();
  const Expr condition = viewAs(build.constant(isData), isData.type().with(label_));
  const Expr filler = build.scalar(value.dtype(), fill);
  return createPrimitive(build, {Op::Select}, {condition, value, filler}, label_);
}

} // namespace gradfuse::fusion
