#include "Lower/Windows.h"

#include <algorithm>
#include <cstdlib>

namespace gradfuse::loops {

Windows::Windows(Arrays &arrays, Window window, IntsRef input, IntsRef output)
    : window(std::move(window)), size(input.begin() + 2, input.end()),
      stops(output.begin() + 2, output.end()), arrays_(arrays) {}

Shape Windows::paddedShape(std::int64_t batch, std::int64_t channels) const {
  Shape shape{batch};
  for (std::size_t axis = 0; axis < size.size(); ++axis)
    shape.push_back(std::max(window.padBefore[axis] + size[axis], window.reach(axis, stops[axis])));
  shape.push_back(channels);
  return shape;
}

StridedView Windows::interior(IntsRef padded) const {
  return StridedView::box(padded, joined({padded.front(), size, padded.back()}),
                          joined({{0}, window.padBefore}));
}

StridedView Windows::cellsOf(IntsRef padded) const {
  const Ints units = stridesOf(padded);
  StridedView view{unfoldedShape(padded.front(), padded.back()), {units.front()}};
  for (const Ints *steps : {&window.strides, &window.dilations})
    for (std::size_t axis = 0; axis < size.size(); ++axis)
      view.strides.push_back(units[axis + 1] * std::min((*steps)[axis], padded[axis + 1]));
  view.strides.push_back(1);
  return view;
}

Shape Windows::unfoldedShape(std::int64_t batch, std::int64_t channels) const {
  return joined({batch, stops, window.kernel, channels});
}

Array Windows::apply(Op op, const Array &x, std::int64_t number, std::optional<DType> dtype) const {
  return arrays_.map(op, {x, arrays_.splat(x.dtype, {}, static_cast<double>(number))}, dtype);
}

Array Windows::counted(IntsRef shape, std::size_t axis, std::int64_t outerStep,
                       std::int64_t innerStep, std::int64_t start) const {
  const std::size_t outer = 1 + axis, inner = outer + size.size();
  StridedView view{joined({shape}), Ints(shape.size(), 0)};
  view.strides[outer] = outerStep;
  view.strides[inner] = innerStep;
  const std::int64_t count = shape[outer] * outerStep + shape[inner] * innerStep + 1;
  const DType dtype = count + std::abs(start) < INT32_MAX ? DType::Int32 : DType::Int64;
  return apply(Op::Add, arrays_.view(arrays_.positions(count, dtype), view), start);
}

Windows::Source Windows::sourceAt(const Array &coordinate, std::int64_t size) const {
  const Array nearest = apply(Op::Minimum, apply(Op::Maximum, coordinate, 0), size - 1);
  return {nearest, arrays_.map(Op::Equal, {nearest, coordinate}, DType::Bool)};
}

Array Windows::fetch(const Array &x, llvm::ArrayRef<Source> sources, const Array &fill) const {
  const Shape &shape = sources.front().coordinate.shape;
  const Ints units = stridesOf(x.shape);
  StridedView view{shape, Ints(shape.size(), 0)};
  view.strides.front() = units.front();
  view.strides.back() = 1;
  Indices indices;
  Array exists = sources.front().exists;
  for (std::size_t axis = 0; axis < sources.size(); ++axis) {
    indices.push_back({sources[axis].coordinate.term, x.shape[axis + 1], units[axis + 1]});
    if (axis > 0)
      exists = arrays_.map(Op::LogicalAnd, {exists, sources[axis].exists});
  }
  return arrays_.map(Op::Select, {exists, arrays_.lookup(x, view, indices), fill});
}

Array Windows::covering(const Array &y, const Array &fill) const {
  Shape most;
  for (std::size_t axis = 0; axis < size.size(); ++axis)
    most.push_back(ceilDiv(window.span(axis), window.strides[axis]));
  const Shape shape = joined({y.shape.front(), size, most, y.shape.back()});
  if (y.elements() == 0 || elementCount(shape) == 0)
    return arrays_.broadcast(fill, shape);
  llvm::SmallVector<Source, 3> sources;
  for (std::size_t axis = 0; axis < size.size(); ++axis) {
    const std::int64_t stride = window.strides[axis];
    const Array here = counted(shape, axis, 1, 0, window.padBefore[axis]);
    const Array back = arrays_.cast(counted(shape, axis, 0, 1, 0), here.dtype);
    const Array stop = arrays_.map(Op::Sub, {apply(Op::Div, here, stride), back});
    const Array within = arrays_.map(Op::Sub, {here, apply(Op::Mul, stop, stride)});
    Source &source = sources.emplace_back(sourceAt(stop, stops[axis]));
    const Array isCell =
        apply(Op::Equal, apply(Op::Mod, within, window.dilations[axis]), 0, DType::Bool);
    for (const Array &condition : {isCell, apply(Op::Less, within, window.span(axis), DType::Bool)})
      source.exists = arrays_.map(Op::LogicalAnd, {source.exists, condition});
  }
  return fetch(y, sources, fill);
}

Array Windows::unfold(const Array &x, const Array &fill) const {
  const Shape padded = paddedShape(x.shape.front(), x.shape.back());
  const Shape shape = unfoldedShape(x.shape.front(), x.shape.back());
  if (arrays_.kernel().hasManyThreads && padded != x.shape && x.elements() > 0 &&
      elementCount(shape) > 0) {
    llvm::SmallVector<Source, 3> sources;
    for (std::size_t axis = 0; axis < size.size(); ++axis)
      sources.push_back(sourceAt(counted(shape, axis, window.strides[axis], window.dilations[axis],
                                         -window.padBefore[axis]),
                                 size[axis]));
    return fetch(x, sources, fill);
  }
  return arrays_.view(arrays_.assemble(padded, Piece{x, interior(padded)}, fill), cellsOf(padded));
}

Array Windows::fold(const Array &cells) const {
  const Shape padded = paddedShape(cells.shape.front(), cells.shape.back());
  const Piece piece{cells, cellsOf(padded)};
  const Array zeros = arrays_.splat(cells.dtype, padded, 0);
  bool overlaps = false;
  for (std::size_t axis = 0; axis < size.size(); ++axis)
    overlaps |= window.span(axis) > window.strides[axis];
  const bool covers = cells.elements() == zeros.elements();
  const Array sums =
      overlaps ? arrays_.update(zeros, piece, Op::Add)
               : arrays_.assemble(padded, piece, covers ? std::nullopt : std::optional(zeros));
  return arrays_.view(sums, interior(padded));
}

Array Windows::perWindow(const Array &y) const {
  return y.reshaped(joined({y.shape.front(), stops, Ints(size.size(), 1), y.shape.back()}));
}

Array Windows::perStop(const Array &reduced) const {
  return reduced.reshaped(joined({reduced.shape.front(), stops, reduced.shape.back()}));
}

Ints Windows::cellAxes() const {
  const auto rank = static_cast<std::int64_t>(size.size());
  return axisRange(1 + rank, 1 + 2 * rank);
}

} // namespace gradfuse::loops
