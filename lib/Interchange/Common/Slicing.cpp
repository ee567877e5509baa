#include "Common/Slicing.h"

#include "gradfuse/Support/Error.h"

#include <algorithm>
#include <cmath>

namespace gradfuse::importing {
namespace {

/// The element of `size` that stands at a position outside them.
std::int64_t paddingSource(std::string_view mode, std::int64_t position, std::int64_t size) {
  if (mode == "edge" || size == 1)
    return std::clamp<std::int64_t>(position, 0, size - 1);
  const std::int64_t period = mode == "wrap" ? size : 2 * size - 2;
  const std::int64_t phase = (position % period + period) % period;
  return phase < size ? phase : period - phase;
}

} // namespace

SliceRange clampSlice(SliceRange range, std::int64_t size) {
  if (range.step == 0)
    fail("a step is zero");
  const bool forward = range.step > 0;
  const auto position = [&](std::int64_t index) { return index < 0 ? index + size : index; };
  if (size == 0)
    return {0, 0, 1};
  const std::int64_t last = forward ? size : size - 1;
  const std::int64_t begin = std::clamp<std::int64_t>(position(range.begin), 0, last);
  const std::int64_t end = std::clamp<std::int64_t>(position(range.end), forward ? 0 : -1, last);
  if (forward ? begin >= end : begin <= end)
    return {0, 0, 1};
  return {begin, end, std::clamp(range.step, -size, size)};
}

Expr flip(Expr x, std::int64_t axis) {
  return x.dim(axis) < 2 ? x : slice(x, axis, x.dim(axis) - 1, -1, -1);
}

Expr reverseSequences(Expr x, Expr lengths, std::int64_t axis, std::int64_t batchAxis) {
  const Expr time = iota(x.builder(), x.dim(axis), axis, x.rank());
  const Expr ends = alongAxis(cast(lengths, DType::Int64), batchAxis, x.rank());
  const Expr sources = where(less(time, ends), ends - 1 - time, time);
  return gatherElements(x, broadcastTo(sources, x.shape()), axis);
}

Expr roll(Expr x, std::int64_t axis, std::int64_t shift) {
  const std::int64_t size = x.dim(axis);
  if (size == 0 || shift % size == 0)
    return x;
  const std::int64_t cut = (size - shift % size) % size;
  return concat({slice(x, axis, cut, size), slice(x, axis, 0, cut)}, axis);
}

Expr cropNegativePads(Expr x, Ints &pads) {
  for (std::int64_t axis = 0, rank = x.rank(); axis < rank; ++axis) {
    const std::int64_t begin = std::max<std::int64_t>(-pads[axis], 0);
    const std::int64_t end = x.dim(axis) + std::min<std::int64_t>(pads[rank + axis], 0);
    if (begin > end)
      fail("the pads remove more than the {} elements of axis {}", x.dim(axis), axis);
    x = slice(x, axis, begin, end);
  }
  for (std::int64_t &amount : pads)
    amount = std::max<std::int64_t>(amount, 0);
  return x;
}

Expr padWithElements(Expr x, IntsRef pads, std::string_view mode) {
  for (std::int64_t axis = 0, rank = x.rank(); axis < rank; ++axis) {
    const std::int64_t size = x.dim(axis);
    Ints sources(tableSize({pads[axis] + size + pads[rank + axis]}));
    if (std::ssize(sources) == size)
      continue;
    if (size == 0)
      fail("axis {} has no elements to pad with", axis);
    for (std::int64_t index = 0; index < std::ssize(sources); ++index)
      sources[index] = paddingSource(mode, index - pads[axis], size);
    x = gather(x, indexList(x.builder(), sources), axis);
  }
  return x;
}

Expr padWithValue(Expr x, IntsRef pads, Expr value) {
  const Literal *known = x.builder().graph().constantOf(value);
  // The attribute is a double, which cannot hold every 64-bit integer.
  if (known && (isFloat(x.dtype()) || std::abs(known->doubleAt(0)) < 0x1p53))
    return pad(x, pads, known->doubleAt(0));
  const Expr isInside = pad(x.builder().splat(DType::Bool, x.shape(), 1), pads);
  return where(isInside, pad(x, pads), reshape(value, {}));
}

} // namespace gradfuse::importing
