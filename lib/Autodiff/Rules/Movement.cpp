// Rules of views, and of ops that move elements to places known at compile time.
#include "Rule.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::autodiff {
namespace {

Exprs reshapeGrad(RuleContext &c) { return {reshape(c.dy(), c.shape())}; }

/// An axis at a time, which keeps the rank at 3.
Exprs tileGrad(RuleContext &c) {
  const IntsRef shape = c.shape(), multiples = c.attrs().get(attr::multiples);
  const IntsRef tiled = c.dy().shape();
  Expr sum = c.dy();
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (multiples[axis] == 1)
      continue;
    const std::int64_t outer = elementCount(shape.take_front(axis));
    const std::int64_t inner = shape[axis] * elementCount(tiled.drop_front(axis + 1));
    sum = reduceSum(reshape(sum, {outer, multiples[axis], inner}), {1}, false);
  }
  return {reshape(sum, shape)};
}

Exprs transposeGrad(RuleContext &c) {
  return {transpose(c.dy(), inversePermutation(c.attrs().get(attr::perm)))};
}

/// One Split if every part is wanted, else a slice for each that is.
Exprs concatGrad(RuleContext &c) {
  const std::int64_t axis = c.attrs().get(attr::axis);
  Ints sizes;
  bool needsAll = true;
  for (std::size_t index = 0; index < c.operandCount(); ++index) {
    sizes.push_back(c.shape(index)[axis]);
    needsAll = needsAll && c.needsGrad(index);
  }
  if (needsAll)
    return c.build.createAll({Op::Split, {{attr::axis, axis}, {attr::sizes, sizes}}}, {c.dy()});
  Exprs parts;
  std::int64_t begin = 0;
  for (const std::int64_t size : sizes) {
    parts.push_back(size == 0 ? noGrad : slice(c.dy(), axis, begin, begin + size));
    begin += size;
  }
  return parts;
}

Exprs splitGrad(RuleContext &c) {
  Exprs parts;
  for (std::size_t index = 0; index < c.resultCount(); ++index)
    parts.push_back(c.dy(index));
  return {concat(parts, c.attrs().get(attr::axis))};
}

Exprs stridedSliceGrad(RuleContext &c) {
  return {c.build.create(Op::StridedSliceGrad, {c.dy()}, c.attrs().with({attr::shape, c.shape()}))};
}

Exprs stridedSliceGradGrad(RuleContext &c) {
  return {c.build.create(Op::StridedSlice, {c.dy()}, c.attrs().without(attr::shape))};
}

Exprs padGrad(RuleContext &c) {
  const Ints &pads = c.attrs().get(attr::pads);
  const Ints begin(pads.begin(), pads.begin() + c.type().rank());
  Ints end;
  for (const auto [first, size] : llvm::zip(begin, c.shape()))
    end.push_back(first + size);
  return {c.build.create(
      Op::StridedSlice, {c.dy()},
      {{attr::begin, begin}, {attr::end, end}, {attr::strides, Ints(begin.size(), 1)}})};
}

/// The result is the last operand.
Exprs assignGrad(RuleContext &c) {
  Exprs gradients(c.operandCount());
  gradients.back() = c.dy();
  return gradients;
}

} // namespace

Rules movementRules() {
  return {
      {Op::Reshape, unread::all, reshapeGrad},
      {Op::ExpandDims, unread::all, reshapeGrad},
      {Op::Tile, unread::all, tileGrad},
      {Op::Transpose, unread::all, transposeGrad},
      {Op::Concat, unread::all, concatGrad},
      {Op::Split, unread::all, splitGrad},
      {Op::StridedSlice, unread::all, stridedSliceGrad},
      {Op::StridedSliceGrad, unread::all, stridedSliceGradGrad},
      {Op::Pad, unread::all, padGrad},
      {Op::Assign, unread::all, assignGrad},
  };
}

} // namespace gradfuse::autodiff
