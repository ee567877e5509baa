// Pools are reductions over windows. Their gradients fold windows back or, where each element can
// have a thread, gather from the windows that cover it.
#include "Lower/Families.h"
#include "Lower/Windows.h"

#include <utility>

namespace gradfuse::loops {
namespace {

class Pool {
public:
  Pool(Arrays &arrays, const Attrs &attrs, IntsRef input, IntsRef output)
      : arrays_(arrays), attrs_(attrs),
        windows_(arrays, Window(attrs, attrs.get(attr::kernelSize)), input, output) {}

  ArrayList maximum(const Array &x, bool withPositions) {
    const Array cells = cellsForMaximum(x);
    const Array maxima = joinCells(Op::Maximum, cells);
    if (!withPositions)
      return {result(maxima)};
    const Array first = firstMaximum(cells, maxima, positions());
    const Array found =
        arrays_.map(Op::Less, {first, arrays_.neutral(Op::Minimum, first.dtype)}, DType::Bool);
    const Array position =
        arrays_.map(Op::Select, {found, first, arrays_.splat(first.dtype, {}, -1)});
    return {result(maxima), result(arrays_.cast(position, DType::Int64))};
  }

  Array maximumGradient(const Array &x, const Array &dy) {
    const Array cells = cellsForMaximum(x), where = positions();
    const Array maxima = joinCells(Op::Maximum, cells);
    const Array first = firstMaximum(cells, maxima, where), given = channelsLast(arrays_, dy);
    const Array zero = arrays_.splat(dy.dtype, {}, 0);
    const auto shareOf = [&](const Array &cell, const Array &winner, const Array &gradient) {
      return arrays_.map(Op::Select,
                         {arrays_.map(Op::Equal, {cell, winner}, DType::Bool), gradient, zero});
    };
    if (!arrays_.kernel().hasManyThreads)
      return fold(shareOf(where, first, windows_.perWindow(given)));
    const Array own = arrays_.positions(joined({windows_.size, Ints(windows_.size.size() + 1, 1)}));
    const Array nobody = arrays_.splat(first.dtype, {}, -1);
    return gather(shareOf(own, windows_.covering(windows_.perStop(first), nobody),
                          windows_.covering(given, zero)));
  }

  Array average(const Array &x) {
    const Array wide = arrays_.widened(channelsLast(arrays_, x));
    const Array cells = windows_.unfold(wide, arrays_.splat(wide.dtype, {}, 0));
    return result(arrays_.cast(divided(joinCells(Op::Add, cells)), x.dtype));
  }

  Array averageGradient(const Array &dy) {
    const Array shares = divided(windows_.perWindow(arrays_.widened(channelsLast(arrays_, dy))));
    if (arrays_.kernel().hasManyThreads)
      return arrays_.cast(
          gather(windows_.covering(windows_.perStop(shares), arrays_.splat(shares.dtype, {}, 0))),
          dy.dtype);
    const Shape unfolded = windows_.unfoldedShape(dy.shape[0], dy.shape[1]);
    return arrays_.cast(fold(arrays_.broadcast(shares, unfolded)), dy.dtype);
  }

private:
  Array result(const Array &reduced) { return channelsFirst(arrays_, windows_.perStop(reduced)); }
  Array fold(const Array &cells) { return channelsFirst(arrays_, windows_.fold(cells)); }
  /// Adds up what covering() has given each element of x.
  Array gather(const Array &shares) {
    const Shape shape = joined({shares.shape.front(), windows_.size, shares.shape.back()});
    return channelsFirst(arrays_, joinCells(Op::Add, shares).reshaped(shape));
  }

  Array joinCells(Op combine, const Array &cells) {
    constexpr std::int64_t mostInline = 9;
    const Ints axes = windows_.cellAxes();
    const bool areFew =
        elementCount(IntsRef(cells.shape).slice(axes.front(), axes.size())) <= mostInline;
    return arrays_.kernel().hasManyThreads && areFew ? arrays_.reduceInline(combine, cells, axes)
                                                     : arrays_.reduce(combine, cells, axes);
  }

  Array cellsForMaximum(const Array &x) {
    return windows_.unfold(channelsLast(arrays_, x), arrays_.neutral(Op::Maximum, x.dtype));
  }

  /// The position of each cell within its channel. Padding gets one that is above all real ones.
  Array positions() {
    const Array plane = arrays_.positions(joined({{1}, windows_.size, {1}}));
    return windows_.unfold(plane, arrays_.neutral(Op::Minimum, plane.dtype));
  }

  Array firstMaximum(const Array &cells, const Array &maxima, const Array &where) {
    return firstPositionOf(arrays_, maxima, cells, where, windows_.cellAxes());
  }

  /// Divides each window's sum by the number of its cells, with or without those in the padding.
  Array divided(const Array &sums) {
    Window window = windows_.window;
    Shape counted = joined({{1, 1}, windows_.size});
    if (attrs_.get(attr::countIncludePad))
      for (std::size_t axis = 0; axis < window.kernel.size(); ++axis)
        counted[axis + 2] += std::exchange(window.padBefore[axis], 0) + window.padAfter[axis];
    const Windows counting(arrays_, window, counted, joined({{1, 1}, windows_.stops}));
    const Array ones = channelsLast(arrays_, arrays_.splat(sums.dtype, counted, 1));
    const Array counts = arrays_.reduce(
        Op::Add, counting.unfold(ones, arrays_.splat(sums.dtype, {}, 0)), counting.cellAxes());
    // A window that holds only padding has the average zero.
    const Array divisor = arrays_.map(Op::Maximum, {counts, arrays_.splat(sums.dtype, {}, 1)});
    return arrays_.map(Op::RealDiv, {sums, divisor});
  }

  Arrays &arrays_;
  const Attrs &attrs_;
  Windows windows_;
};

} // namespace

ArrayList lowerPool(Arrays &arrays, const ArrayOp &primitive) {
  const Array &x = primitive[0];
  const Shape &shape = primitive.result().shape;
  switch (primitive.op) {
  case Op::MaxPool:
  case Op::MaxPool3D:
  case Op::MaxPoolWithArgmax:
    return Pool(arrays, primitive.attrs, x.shape, shape).maximum(x, primitive.results.size() > 1);
  case Op::MaxPoolGrad:
  case Op::MaxPool3DGrad:
    return {
        Pool(arrays, primitive.attrs, shape, primitive[2].shape).maximumGradient(x, primitive[2])};
  case Op::AvgPool:
  case Op::AvgPool3D:
    return {Pool(arrays, primitive.attrs, x.shape, shape).average(x)};
  case Op::AvgPoolGrad:
  case Op::AvgPool3DGrad:
    return {Pool(arrays, primitive.attrs, shape, x.shape).averageGradient(x)};
  default:
    return {};
  }
}

} // namespace gradfuse::loops
