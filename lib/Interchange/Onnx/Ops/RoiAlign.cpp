// RoiAlign cuts each region into bins, and pools bilinear samples in each bin. As in torchvision,
// the regions get no gradient.
#include "Onnx/Ops/Families.h"

namespace gradfuse::onnx {
namespace {

/// Where the bins lie along one axis of the image.
struct RegionAxis {
  /// `axis` is 2 for the rows and 3 for the columns.
  RegionAxis(const NodeView &node, std::int64_t axis)
      : pixels(requireSize("a side of the image", node.input(0, 4).dim(axis))),
        bins(requireSize("a side of the output",
                         node.integer(axis == 2 ? "output_height" : "output_width", 1))) {
    const bool isHalfPixel = node.hasAttribute("coordinate_transformation_mode")
                                 ? node.choice("coordinate_transformation_mode",
                                               {"half_pixel", "output_half_pixel"}) == "half_pixel"
                                 : node.opset() >= 16;
    const Expr corners =
        unary(Op::StopGradient, widenHalf(node.input(1, 2))) * node.real("spatial_scale", 1) -
        (isHalfPixel ? 0.5 : 0);
    // A region is (left, top, right, bottom).
    const Expr begin = slice(corners, 1, 3 - axis, 4 - axis);
    const Expr size = slice(corners, 1, 5 - axis, 6 - axis) - begin;
    binSize = (isHalfPixel ? size : maximum(size, 1)) / static_cast<double>(bins);
    starts = begin + cast(iota(node.builder(), bins), begin.dtype()) * binSize;
  }

  /// Samples up to one pixel outside the image count as on its edge, and others as zero.
  Expr isInside(Expr position) const {
    return logicalAnd(greaterEqual(position, -1), lessEqual(position, static_cast<double>(pixels)));
  }
  Expr clamped(Expr position) const {
    return where(isInside(position), clip(position, 0, static_cast<double>(pixels - 1)), 0);
  }

  std::int64_t pixels, bins;
  /// [regions, 1] and [regions, bins].
  Expr binSize, starts;
};

/// A pixel beside each sample, and its share. Both are [regions, bins, samples].
struct SampleNeighbour {
  Expr pixel, share;
};

std::array<SampleNeighbour, 2> neighboursAlong(const RegionAxis &axis, std::int64_t samples) {
  const Expr numbers = cast(iota(axis.starts.builder(), samples), axis.starts.dtype());
  const Expr position = unsqueeze(axis.starts, 2) +
                        (numbers + 0.5) * unsqueeze(axis.binSize, 2) / static_cast<double>(samples);
  const Expr at = axis.clamped(position), below = unary(Op::Floor, at);
  const Expr counts = cast(axis.isInside(position), at.dtype());
  const Expr pixel = cast(below, DType::Int64);
  return {{{pixel, (1 - (at - below)) * counts},
           {minimum(pixel + 1, static_cast<double>(axis.pixels - 1)), (at - below) * counts}}};
}

/// With a fixed number of samples, each gathers its four pixels. ONNX defines the maximum over the
/// four weighted pixels, and not over their sums.
Expr poolFixedSamples(Expr x, Expr images, const RegionAxis &rows, const RegionAxis &columns,
                      std::int64_t samples, bool takesMaximum) {
  const std::int64_t regions = images.dim(0), channels = x.dim(1);
  const Expr table =
      reshape(moveAxis(x, 1, 3), {x.dim(0) * rows.pixels * columns.pixels, channels});
  const Shape down{regions, rows.bins, samples, 1, 1}, across{regions, 1, 1, columns.bins, samples};
  const Expr firstRow = alongAxis(images, 0, 5) * static_cast<double>(rows.pixels);
  Expr pooled;
  for (const SampleNeighbour &row : neighboursAlong(rows, samples)) {
    for (const SampleNeighbour &column : neighboursAlong(columns, samples)) {
      const Expr index =
          (firstRow + reshape(row.pixel, down)) * static_cast<double>(columns.pixels) +
          reshape(column.pixel, across);
      const Expr share = reshape(row.share, down) * reshape(column.share, across);
      const Expr term = gather(table, index, 0) * unsqueeze(share, 5);
      pooled = pooled ? binary(takesMaximum ? Op::Maximum : Op::Add, pooled, term) : term;
    }
  }
  return moveAxis(reduce(takesMaximum ? Op::ReduceMax : Op::ReduceMean, pooled, {2, 4}, false), 3,
                  1);
}

/// The share of each pixel in each bin, as [regions, bins, pixels], if a bin has as many samples as
/// its size rounded up. Samples then lie over half a pixel apart, so few can touch any one pixel.
Expr adaptiveShares(const RegionAxis &axis) {
  constexpr std::int64_t nearSamples = 6;
  Builder &build = axis.starts.builder();
  const DType dtype = axis.starts.dtype();
  const Expr size = alongAxis(axis.binSize, 0, 4), count = unary(Op::Ceil, size);
  const Expr divisor = maximum(count, 1), start = unsqueeze(unsqueeze(axis.starts, 2), 3);
  const Expr pixel = cast(iota(build, axis.pixels, 2, 4), dtype);
  const Expr first = unary(Op::Floor, (pixel - 1 - start) / maximum(size / divisor, 0.5) - 0.5);
  const Expr number = clip(first, 0, divisor - 1) + cast(iota(build, nearSamples), dtype);
  const Expr position = start + (number + 0.5) * size / divisor;
  const Expr share = maximum(1 - abs(axis.clamped(position) - pixel), 0) / divisor;
  const Expr counts = logicalAnd(less(number, count), axis.isInside(position));
  return reduceSum(where(counts, share, 0), {3}, false);
}

/// The mean is a product on each axis. The first also picks the image, which is thus not copied
/// for each region.
Expr poolAdaptiveSamples(Expr x, Expr images, const RegionAxis &rows, const RegionAxis &columns) {
  const std::int64_t regions = images.dim(0), batch = x.dim(0), channels = x.dim(1);
  const Expr identity = cast(equal(diagonalNumbers(x.builder(), batch, batch), 0), x.dtype());
  const Expr picks = reshape(gather(identity, images, 0), {regions, 1, batch, 1});
  const Expr down = reshape(unsqueeze(adaptiveShares(rows), 2) * picks,
                            {regions, rows.bins, batch * rows.pixels});
  const Expr lines = numpyMatMul(
      down, reshape(moveAxis(x, 1, 2), {batch * rows.pixels, channels * columns.pixels}));
  const Expr pooled = matMul(reshape(lines, {regions, rows.bins * channels, columns.pixels}),
                             adaptiveShares(columns), false, true);
  return moveAxis(reshape(pooled, {regions, rows.bins, channels, columns.bins}), 2, 1);
}

Bindings importRoiAlign(const NodeView &node) {
  const Expr x = widenHalf(node.input(0, 4)), images = cast(node.input(2, 1), DType::Int64);
  if (node.input(1).shape() != Shape{images.dim(0), 4})
    fail("the regions must be [{},4], but are {}", images.dim(0), toString(node.input(1).shape()));
  const std::int64_t samples = requireSize("sampling_ratio", node.integer("sampling_ratio", 0), 0);
  const bool takesMaximum = node.choice("mode", {"avg", "max"}) == "max";
  if (takesMaximum && samples == 0)
    fail("the mode 'max' is not supported with a sampling_ratio of 0; export with a fixed ratio");
  const RegionAxis rows(node, 2), columns(node, 3);
  return {cast(samples == 0 ? poolAdaptiveSamples(x, images, rows, columns)
                            : poolFixedSamples(x, images, rows, columns, samples, takesMaximum),
               node.input(0).dtype())};
}

} // namespace

OpRows regionOps() {
  return {{"RoiAlign",
           importRoiAlign,
           Op::Gather,
           {3, "coordinate_transformation_mode mode output_height output_width sampling_ratio "
               "spatial_scale"}}};
}

} // namespace gradfuse::onnx
