#include "gradfuse/Tensor/Strided.h"

#include "Words.h"
#include "gradfuse/Support/Error.h"

#include <algorithm>

namespace gradfuse {
namespace {

enum class Direction { FromView, ToView };

void copyRuns(const Tensor &strided, const StridedView &view, const Tensor &dense,
              Direction direction) {
  ensure(dense.size() == elementCount(view.shape), "a view has a position for each element");
  RunCursor cursor(view);
  withWordType(dense.dtype(), [&]<class Word>(Word) {
    for (std::int64_t done = 0; done < dense.size();) {
      const Run run = cursor.next(dense.size() - done);
      Word *spread = strided.data<Word>() + run.offset;
      Word *packed = dense.data<Word>() + done;
      if (direction == Direction::FromView)
        for (std::int64_t i = 0; i < run.count; ++i)
          packed[i] = spread[i * run.stride];
      else
        for (std::int64_t i = 0; i < run.count; ++i)
          spread[i * run.stride] = packed[i];
      done += run.count;
    }
  });
}

} // namespace

StridedView StridedView::broadcast(IntsRef from, IntsRef to) {
  StridedView view{Shape(to.begin(), to.end()), Ints(to.size(), 0)};
  const Ints strides = stridesOf(from);
  for (std::size_t back = 1; back <= std::min(from.size(), to.size()); ++back) {
    const std::int64_t size = from[from.size() - back];
    ensure(size == 1 || size == to[to.size() - back], "the shapes broadcast");
    if (size != 1)
      view.strides[to.size() - back] = strides[from.size() - back];
  }
  return view;
}

StridedView StridedView::transposed(IntsRef shape, IntsRef permutation) {
  const Ints strides = stridesOf(shape);
  StridedView view;
  for (const std::int64_t axis : permutation) {
    view.shape.push_back(shape[axis]);
    view.strides.push_back(strides[axis]);
  }
  return view;
}

StridedView StridedView::box(IntsRef whole, IntsRef size, IntsRef corner) {
  StridedView view{Shape(size.begin(), size.end()), stridesOf(whole)};
  for (std::size_t axis = 0; axis < corner.size(); ++axis)
    view.offset += corner[axis] * view.strides[axis];
  return view;
}

RunCursor::RunCursor(const StridedView &view) : offset_(view.offset) {
  for (std::size_t axis = view.shape.size(); axis-- > 0;) {
    if (view.shape[axis] <= 1)
      continue;
    if (!axes_.empty() && view.strides[axis] == axes_.back().stride * axes_.back().size)
      axes_.back().size *= view.shape[axis];
    else
      axes_.push_back({view.shape[axis], view.strides[axis], 0});
  }
  if (axes_.empty())
    axes_.push_back({1, 0, 0});
}

Run RunCursor::next(std::int64_t limit) {
  const Axis &inner = axes_.front();
  const Run run{offset_, inner.stride, std::min(limit, inner.size - inner.index)};
  std::int64_t step = run.count;
  for (Axis &axis : axes_) {
    axis.index += step;
    offset_ += step * axis.stride;
    if (axis.index < axis.size)
      break;
    offset_ -= axis.size * axis.stride;
    axis.index = 0;
    step = 1;
  }
  return run;
}

Tensor readView(const Tensor &source, const StridedView &view) {
  Tensor result(Type{source.dtype(), view.shape});
  copyRuns(source, view, result, Direction::FromView);
  return result;
}

void writeView(const Tensor &target, const StridedView &view, const Tensor &source) {
  copyRuns(target, view, source, Direction::ToView);
}

Tensor fitToShape(const Tensor &tensor, IntsRef shape) {
  ensure(tensor.shape().size() == shape.size(), "fitting keeps the rank");
  Shape common = tensor.shape();
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    common[axis] = std::min(common[axis], shape[axis]);
  Tensor kept = common == tensor.shape()
                    ? tensor
                    : readView(tensor, StridedView::box(tensor.shape(), common));
  if (shape.equals(common))
    return kept;
  Tensor extended(Type{tensor.dtype(), Shape(shape.begin(), shape.end())});
  writeView(extended, StridedView::box(shape, common), kept);
  return extended;
}

} // namespace gradfuse
