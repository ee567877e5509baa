// Gathers and scatters. Each turns its indices into a list of equally long slices of the data, so
// that a gather and its adjoint share their addressing.
#include "Kernels/Arithmetic.h"
#include "Kernels/Kernels.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Tensor/Elements.h"

#include <algorithm>

namespace gradfuse::kernels {
namespace {

struct Slices {
  std::vector<std::int64_t> starts;
  std::int64_t length = 1;
};

/// Element `position` of `indices`, as an index from the start of that axis of `shape`.
std::int64_t checkedIndex(const Tensor &indices, std::int64_t position, IntsRef shape,
                          std::int64_t axis) {
  const std::int64_t index = indices.integerAt(position), size = shape[axis];
  const bool wrapped = index < 0 && indices.dtype() == DType::UInt64;
  if (wrapped || index < -size || index >= size)
    fail("index {} (element {} of the indices) is out of range for axis {} of shape {}",
         wrapped ? std::to_string(static_cast<std::uint64_t>(index)) : std::to_string(index),
         position, axis, toString(shape));
  return index < 0 ? index + size : index;
}

Slices slicesOnAxis(IntsRef shape, const Tensor &indices, std::int64_t axis) {
  const AroundAxis around(shape, axis);
  Slices slices{{}, around.inner};
  for (std::int64_t outer = 0; outer < around.outer; ++outer)
    for (std::int64_t i = 0; i < indices.size(); ++i)
      slices.starts.push_back((outer * around.size + checkedIndex(indices, i, shape, axis)) *
                              around.inner);
  return slices;
}

/// Each index replaces its own coordinate on `axis`.
Slices elementsOnAxis(IntsRef shape, const Tensor &indices, std::int64_t axis) {
  StridedView others = StridedView::box(shape, indices.shape());
  const std::int64_t stride = std::exchange(others.strides[axis], 0);
  RunCursor cursor(others);
  Slices slices;
  for (std::int64_t i = 0; i < indices.size(); ++i)
    slices.starts.push_back(cursor.next(1).offset + checkedIndex(indices, i, shape, axis) * stride);
  return slices;
}

/// The last axis of `indices` holds coordinates on the leading axes.
Slices slicesAtCoordinates(IntsRef shape, const Tensor &indices) {
  const std::int64_t depth = indices.shape().back();
  const std::int64_t count = elementCount(IntsRef(indices.shape()).drop_back());
  const Ints strides = stridesOf(shape);
  Slices slices{std::vector<std::int64_t>(count), elementCount(shape.drop_front(depth))};
  for (std::int64_t i = 0; i < count; ++i)
    for (std::int64_t axis = 0; axis < depth; ++axis)
      slices.starts[i] += checkedIndex(indices, i * depth + axis, shape, axis) * strides[axis];
  return slices;
}

Tensor gatherSlices(const Call &call, const Slices &slices) {
  Tensor result(call.result());
  const std::size_t width = byteWidth(result.dtype());
  char *next = result.bytes();
  for (const std::int64_t start : slices.starts)
    next = std::copy_n(call[0].bytes() + start * width, slices.length * width, next);
  return result;
}

template <class T> T combineUpdate(ScatterMode mode, T old, T update) {
  switch (mode) {
  case ScatterMode::Add:
    return plus(old, update);
  case ScatterMode::Mul:
    return times(old, update);
  case ScatterMode::Max:
    return larger(old, update);
  case ScatterMode::Min:
    return smaller(old, update);
  case ScatterMode::Replace:
    break;
  }
  return update;
}

/// The updates of one element accumulate in the wide type, and round once.
Tensor scatterSlices(const Tensor &base, const Slices &slices, const Tensor &updates,
                     ScatterMode mode) {
  return withWideType(base.dtype(), [&]<class T>(T) {
    std::vector<T> values = valuesOf<T>(base);
    const std::vector<T> incoming = valuesOf<T>(updates);
    auto update = incoming.begin();
    for (const std::int64_t start : slices.starts)
      for (std::int64_t at = start; at < start + slices.length; ++at)
        values[at] = combineUpdate(mode, values[at], *update++);
    return tensorOf(base.type(), values);
  });
}

} // namespace

Tensor gather(const Call &call) {
  return gatherSlices(call, slicesOnAxis(call[0].shape(), call[1], call.attrs.get(attr::axis)));
}

Tensor gatherElements(const Call &call) {
  return gatherSlices(call, elementsOnAxis(call[0].shape(), call[1], call.attrs.get(attr::axis)));
}

Tensor gatherNd(const Call &call) {
  return gatherSlices(call, slicesAtCoordinates(call[0].shape(), call[1]));
}

Tensor segmentSum(const Call &call) {
  const Slices slices = slicesOnAxis(call.result().shape, call[1], 0);
  return scatterSlices(Tensor(call.result()), slices, call[0], ScatterMode::Add);
}

Tensor scatterElements(const Call &call) {
  const Slices slices = elementsOnAxis(call[0].shape(), call[1], call.attrs.get(attr::axis));
  return scatterSlices(call[0], slices, call[2],
                       call.attrs.getOr(attr::reduction, ScatterMode::Replace));
}

Tensor scatterNd(const Call &call) {
  return scatterSlices(call[0], slicesAtCoordinates(call[0].shape(), call[1]), call[2],
                       call.op == Op::TensorScatterAdd ? ScatterMode::Add : ScatterMode::Replace);
}

Tensor oneHot(const Call &call) {
  const Tensor &indices = call[0], &on = call[1], &off = call[2];
  const AroundAxis shape(call.result().shape, call.attrs.get(attr::axis));
  Tensor result = readView(off, StridedView::broadcast({}, call.result().shape));
  for (std::int64_t line = 0; line < indices.size(); ++line)
    if (const std::int64_t index = indices.integerAt(line); index >= 0 && index < shape.size)
      std::copy_n(on.bytes(), on.byteSize(),
                  result.bytes() + shape.at(line, index) * on.byteSize());
  return result;
}

} // namespace gradfuse::kernels
