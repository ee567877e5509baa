#include "Common/Pooling.h"

#include "Common/Sliding.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::importing {
namespace {

Expr poolAlong(Op op, Expr x, std::int64_t axis, std::int64_t count) {
  constexpr std::int64_t maxUnevenWindows = 1 << 12;
  const std::int64_t size = x.dim(axis);
  if (size % count == 0) {
    Shape shape = x.shape();
    shape[axis] = size / count;
    shape.insert(shape.begin() + axis, count);
    return reduce(op, reshape(x, shape), {axis + 1}, false);
  }
  if (count > maxUnevenWindows)
    fail("it has {} uneven windows, and at most {} are supported", count, maxUnevenWindows);
  Exprs windows;
  for (std::int64_t at = 0; at < count; ++at)
    windows.push_back(reduce(op, slice(x, axis, at * size / count, ceilDiv((at + 1) * size, count)),
                             {axis}, true));
  return concat(windows, axis);
}

} // namespace

Expr maxPool(Expr x, const Attrs &attrs) {
  const Op op = x.rank() == 5 ? Op::MaxPool3D : Op::MaxPool;
  return lowerLike(x.builder().create(op, {raiseLine(x)}, attrs), x);
}

Expr averagePool(Expr x, const Attrs &attrs) {
  const Op op = x.rank() == 5 ? Op::AvgPool3D : Op::AvgPool;
  return lowerLike(x.builder().create(op, {raiseLine(x)}, attrs), x);
}

Expr dividedPool(Expr x, const Attrs &attrs, std::int64_t divisor) {
  if (divisor == 0)
    return averagePool(x, attrs);
  if (attrs.get(attr::ceilMode))
    fail("divisor_override with ceil_mode is not supported; use one of them");
  return averagePool(x, attrs.with({attr::countIncludePad, true})) *
         (1.0 * elementCount(attrs.get(attr::kernelSize)) / divisor);
}

Expr adaptivePool(Op op, Expr x, IntsRef sizes) {
  const std::int64_t first = x.rank() - std::ssize(sizes);
  for (std::int64_t axis = first; axis < x.rank(); ++axis)
    requireSize("a size", x.dim(axis));
  if (llvm::count(sizes, 1) == std::ssize(sizes))
    return reduce(op, x, axisRange(first, x.rank()), true);
  for (std::int64_t axis = first; axis < x.rank(); ++axis)
    if (const std::int64_t size = sizes[axis - first]; size != -1 && size != x.dim(axis))
      x = poolAlong(op, x, axis, requireSize("output_size", size));
  return x;
}

Expr adaptiveArgmax(Expr x, std::int64_t first, IntsRef pooled) {
  const IntsRef plane = IntsRef(x.shape()).drop_front(first);
  Expr places = broadcastTo(reshape(iota(x.builder(), elementCount(plane)), plane), x.shape());
  for (std::int64_t axis = x.rank() - 1; axis >= first; --axis) {
    const std::int64_t size = x.dim(axis), count = pooled[axis];
    // A window that is shorter than the longest repeats its last element.
    const Expr window = iota(x.builder(), count, 0, 2);
    const Expr taps = minimum(window * size / count + iota(x.builder(), ceilDiv(size, count) + 1),
                              ((window + 1) * size - 1) / count);
    const Expr windows = gather(x, taps, axis);
    const Expr best = unsqueeze(indexOfExtremum(Op::Argmax, windows, axis + 1), axis + 1);
    x = squeeze(gatherElements(windows, best, axis + 1), axis + 1);
    places = squeeze(gatherElements(gather(places, taps, axis), best, axis + 1), axis + 1);
  }
  return places;
}

Expr scatterInChannels(std::int64_t spatialRank, Expr values, Expr positions, const Shape &shape,
                       ScatterMode mode) {
  const std::int64_t axis = values.rank() - spatialRank;
  if (axis < 0 || positions.shape() != values.shape() || std::ssize(shape) != values.rank())
    fail("the values {} and their positions {} do not fit {}", toString(values.shape()),
         toString(positions.shape()), toString(shape));
  const Expr zeros = flattenFrom(values.builder().splat(values.dtype(), shape, 0), axis);
  return reshape(
      scatterElements(zeros, flattenFrom(positions, axis), flattenFrom(values, axis), axis, mode),
      shape);
}

} // namespace gradfuse::importing
