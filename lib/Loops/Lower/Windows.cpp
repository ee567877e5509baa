#include "Lower/Windows.h"

#include <algorithm>

namespace gradfuse::loops {

Windows::Windows(Arrays &arrays, Window window, IntsRef input, IntsRef output)
    : window(std::move(window)), size(input.begin() + 2, input.end()),
      stops(output.begin() + 2, output.end()), arrays_(arrays) {}

Shape Windows::paddedShape(std::int64_t batch, std::int64_t channels) const {
  Shape shape{batch};
  for (std::size_t axis = 0; axis < size.size(); ++axis)
    shape.push_back(std::max(window.padBefore[axis] + size[axis],
                             (stops[axis] - 1) * window.strides[axis] +
                                 (window.kernel[axis] - 1) * window.dilations[axis] + 1));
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

Array Windows::unfold(const Array &x, const Array &fill) const {
  const Shape padded = paddedShape(x.shape.front(), x.shape.back());
  return arrays_.view(arrays_.assemble(padded, Piece{x, interior(padded)}, fill), cellsOf(padded));
}

Array Windows::fold(const Array &cells) const {
  const Shape padded = paddedShape(cells.shape.front(), cells.shape.back());
  const Piece piece{cells, cellsOf(padded)};
  const Array zeros = arrays_.splat(cells.dtype, padded, 0);
  bool overlaps = false;
  for (std::size_t axis = 0; axis < size.size(); ++axis)
    overlaps |= (window.kernel[axis] - 1) * window.dilations[axis] >= window.strides[axis];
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
