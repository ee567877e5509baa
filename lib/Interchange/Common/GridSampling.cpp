// Each axis gives a few taps for every point. Their outer product addresses one gather from the
// flat image.
#include "Common/GridSampling.h"

namespace gradfuse::importing {
namespace {

/// Both are [N,points,taps].
struct GridTaps {
  Expr indices, weights;
};

/// One spatial axis of the image. Coordinates are in pixels, as [N,points,1].
class GridAxis {
public:
  GridAxis(const GridOptions &options, std::int64_t size)
      : size_(size), alignCorners_(options.alignCorners), mode_(options.mode),
        padding_(options.padding) {}

  /// `grid` runs from -1 to 1 over the axis.
  GridTaps tapsAt(Expr grid) const {
    const Expr coordinate =
        alignCorners_ ? (grid + 1) * ((size_ - 1) / 2) : ((grid + 1) * size_ - 1) / 2;
    if (mode_ == "nearest") {
      const Expr position = unary(Op::Rint, foldedIn(coordinate));
      return tapsAt(position, fullLike(position, 1));
    }
    if (mode_.ends_with("linear")) {
      const Expr folded = foldedIn(coordinate), below = unary(Op::Floor, folded);
      const Expr t = folded - below;
      return tapsAt(concat({below, below + 1}, 2), concat({1 - t, t}, 2));
    }
    constexpr double a = -0.75;
    const auto inner = [](Expr x) { return (x * (a + 2) - (a + 3)) * x * x + 1; };
    const auto outer = [](Expr x) { return (((x - 5) * x + 8) * x - 4) * a; };
    const Expr below = unary(Op::Floor, coordinate), t = coordinate - below;
    return tapsAt(foldedIn(concat({below - 1, below, below + 1, below + 2}, 2)),
                  concat({outer(t + 1), inner(t), inner(1 - t), outer(2 - t)}, 2));
  }

private:
  /// Brings a coordinate inside, unless the padding is zeros. As in PyTorch, one on the border has
  /// no gradient.
  Expr foldedIn(Expr x) const {
    if (padding_ == "zeros")
      return x;
    const double low = alignCorners_ ? 0 : -0.5, span = alignCorners_ ? size_ - 1 : size_;
    if (padding_ == "reflection" && span > 0)
      x = (low + span) - abs(binary(Op::FloorMod, x - low, 2 * span) - span);
    return where(lessEqual(x, 0), 0, where(greaterEqual(x, size_ - 1), size_ - 1, x));
  }

  /// A position outside the image has no weight.
  GridTaps tapsAt(Expr positions, Expr weights) const {
    const Expr inside = logicalAnd(greaterEqual(positions, 0), less(positions, size_));
    return {cast(where(inside, positions, 0), DType::Int64), where(inside, weights, 0)};
  }

  double size_;
  bool alignCorners_;
  std::string_view mode_, padding_;
};

/// Appends an axis of that size to the flat index.
GridTaps crossTaps(const GridTaps &outer, const GridTaps &inner, std::int64_t size) {
  Shape shape = outer.indices.shape();
  shape[2] *= inner.indices.dim(2);
  return {reshape(unsqueeze(outer.indices * size, 3) + unsqueeze(inner.indices, 2), shape),
          reshape(unsqueeze(outer.weights, 3) * unsqueeze(inner.weights, 2), shape)};
}

} // namespace

Expr gridSample(Expr x, Expr grid, const GridOptions &options) {
  const std::int64_t axes = x.rank() - 2;
  if (axes < 1 || grid.rank() != x.rank() || grid.dim(-1) != axes || grid.dim(0) != x.dim(0))
    fail("the grid {} does not fit the data {}", toString(grid.shape()), toString(x.shape()));
  const std::int64_t batch = x.dim(0), channels = x.dim(1);
  const IntsRef sizes = IntsRef(x.shape()).drop_front(2);
  const IntsRef outputSizes = IntsRef(grid.shape()).slice(1, axes);
  const std::int64_t points = elementCount(outputSizes);

  // The grid lists the last axis first.
  const Exprs coordinates =
      split(reshape(widenHalf(grid), {batch, points, axes}), 2, Ints(axes, 1));
  GridTaps taps;
  for (std::int64_t axis = 0; axis < axes; ++axis) {
    const GridTaps own = GridAxis(options, sizes[axis]).tapsAt(coordinates[axes - 1 - axis]);
    taps = axis == 0 ? own : crossTaps(taps, own, sizes[axis]);
  }
  const std::int64_t count = taps.indices.dim(2);
  const Expr image = reshape(isFloat(x.dtype()) ? widenHalf(x) : cast(x, DType::Float64),
                             {batch, channels, elementCount(sizes)});
  const Expr indices = broadcastTo(reshape(taps.indices, {batch, 1, points * count}),
                                   {batch, channels, points * count});
  const Expr values = gatherElements(image, indices, 2);
  const Expr weighted = reshape(values, {batch, channels, points, count}) *
                        unsqueeze(cast(taps.weights, image.dtype()), 1);
  Shape shape{batch, channels};
  shape.append(outputSizes.begin(), outputSizes.end());
  return cast(reshape(reduceSum(weighted, 3, false), shape), x.dtype());
}

/// The centres of the pixels in -1..1, as (x, y, z?, 1), times each transposed matrix.
Expr affineGrid(Expr theta, IntsRef sizes, bool alignCorners) {
  const std::int64_t rank = std::ssize(sizes);
  Exprs coordinates;
  for (std::int64_t axis = rank; axis-- > 0;) {
    const auto count = static_cast<double>(sizes[axis]);
    const Expr index = cast(iota(theta.builder(), sizes[axis], axis, rank), theta.dtype());
    const double extent = alignCorners ? std::max(count - 1, 1.0) : count;
    coordinates.push_back(broadcastTo((index * 2 - (count - 1)) / extent, sizes));
  }
  coordinates.push_back(theta.builder().splat(theta.dtype(), Shape(sizes.begin(), sizes.end()), 1));
  const Expr points = reshape(stack(coordinates, -1), {elementCount(sizes), rank + 1});
  Shape shape{theta.dim(0)};
  shape.append(sizes.begin(), sizes.end());
  shape.push_back(rank);
  return reshape(matMul(points, theta, false, true), shape);
}

} // namespace gradfuse::importing
