#include "Common/Resampling.h"

#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Limits.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace gradfuse::importing {
namespace {

/// Where output `index` lies among the inputs.
double sourceCoordinate(std::string_view mode, const ResizedAxis &axis, double index) {
  const double last = axis.from - 1;
  if (mode == "asymmetric")
    return index / axis.scale;
  if (mode == "tf_half_pixel_for_nn")
    return (index + 0.5) / axis.scale;
  if (mode == "align_corners")
    return axis.to == 1 ? 0 : index * last / (axis.to - 1);
  if (mode == "tf_crop_and_resize") {
    const double span = (axis.end - axis.start) * last;
    return axis.start * last + (axis.to == 1 ? span / 2 : index * span / (axis.to - 1));
  }
  if (mode == "pytorch_half_pixel" && axis.to == 1)
    return 0;
  const double shift = mode == "half_pixel_symmetric" ? (axis.from - axis.to / axis.scale) / 2 : 0;
  return shift + (index + 0.5) / axis.scale - 0.5;
}

std::int64_t clampedIndex(double position, const ResizedAxis &axis) {
  return static_cast<std::int64_t>(std::clamp<double>(position, 0, axis.from - 1));
}

double nearestPosition(std::string_view rounding, const ResizedAxis &axis, double coordinate) {
  coordinate = inScalePrecision(coordinate);
  if (rounding == "round_prefer_floor")
    return std::ceil(coordinate - 0.5);
  if (rounding == "round_prefer_ceil")
    return std::floor(coordinate + 0.5);
  const bool roundsUp = rounding.empty() ? axis.scale < 1 : rounding == "ceil";
  return roundsUp ? std::ceil(coordinate) : std::floor(coordinate);
}

/// The triangle, or Keys' cubic convolution kernel.
double filterWeight(const ResizeOptions &options, double distance) {
  const double x = std::abs(distance), a = options.cubicCoefficient;
  if (options.mode == "linear")
    return std::max(0.0, 1 - x);
  if (x <= 1)
    return ((a + 2) * x - (a + 3)) * x * x + 1;
  return x < 2 ? a * (((x - 5) * x + 8) * x - 4) : 0;
}

Expr nearestAlong(Expr x, const ResizedAxis &axis, const ResizeOptions &options) {
  Ints indices;
  for (std::int64_t index = 0; index < axis.to; ++index) {
    const double coordinate = sourceCoordinate(options.coordinates, axis, index);
    indices.push_back(clampedIndex(nearestPosition(options.rounding, axis, coordinate), axis));
  }
  return pickAlong(x, axis, indices);
}

Expr interpolateAlong(Expr x, const ResizedAxis &axis, const ResizeOptions &options) {
  // Antialiasing widens the filter by as much as the axis shrinks.
  const double stretch = options.antialias ? std::min(axis.scale, 1.0) : 1;
  const std::int64_t reach = checkedLength(std::ceil((options.mode == "linear" ? 1 : 2) / stretch));
  Shape table{axis.to, 2 * reach};
  Ints indices;
  indices.reserve(tableSize(table));
  std::vector<double> weights;
  for (std::int64_t index = 0; index < axis.to; ++index) {
    const double coordinate = sourceCoordinate(options.coordinates, axis, index);
    for (std::int64_t tap = 1 - reach; tap <= reach; ++tap) {
      const double position = std::floor(coordinate) + tap;
      indices.push_back(clampedIndex(position, axis));
      const bool excluded = options.excludeOutside && position != indices.back();
      weights.push_back(excluded ? 0 : filterWeight(options, (position - coordinate) * stretch));
    }
    const auto row = llvm::MutableArrayRef<double>(weights).take_back(2 * reach);
    if (const double total = std::accumulate(row.begin(), row.end(), 0.0); total != 0)
      for (double &weight : row)
        weight /= total;
  }
  Builder &build = x.builder();
  const Expr taps =
      gather(x, build.constant(Literal::ofIntegers(DType::Int64, table, indices)), axis.axis);
  table.append(x.rank() - axis.axis - 1, 1);
  return reduceSum(taps * build.constant(Literal::ofDoubles(x.dtype(), table, weights)),
                   axis.axis + 1, false);
}

/// A cropped region may reach beyond the input.
Expr extrapolate(Expr y, const ResizedAxis &axis, const ResizeOptions &options) {
  Ints inside;
  for (std::int64_t index = 0; index < axis.to; ++index) {
    const double coordinate = sourceCoordinate(options.coordinates, axis, index);
    inside.push_back(coordinate >= 0 && coordinate <= axis.from - 1);
  }
  const Expr mask = y.builder().constant(Literal::ofIntegers(DType::Bool, {axis.to}, inside));
  return where(alongAxis(mask, axis.axis, y.rank()), y, options.extrapolation);
}

} // namespace

double inScalePrecision(double x) { return std::abs(x) < 0x1p22 ? static_cast<float>(x) : x; }

std::int64_t checkedLength(double length) {
  if (!(length >= 0 && length <= limits::foldedElements))
    fail("an axis cannot be resized to {} elements", length);
  return static_cast<std::int64_t>(length);
}

/// Repeating each element is a broadcast, which fuses and has a plain sum for its gradient.
Expr pickAlong(Expr x, const ResizedAxis &axis, IntsRef indices) {
  const std::int64_t copies = axis.to / axis.from;
  bool repeats = axis.to % axis.from == 0;
  for (std::int64_t index = 0; repeats && index < axis.to; ++index)
    repeats = indices[index] == index / copies;
  return repeats ? repeatEach(x, axis.axis, copies)
                 : gather(x, indexList(x.builder(), indices), axis.axis);
}

Expr resizeAlong(Expr x, const ResizedAxis &axis, const ResizeOptions &options) {
  if (axis.to == axis.from && axis.scale == 1 && axis.start == 0 && axis.end == 1)
    return x;
  if (axis.to == 0)
    return slice(x, axis.axis, 0, 0);
  x = (options.mode == "nearest" ? nearestAlong : interpolateAlong)(x, axis, options);
  return options.crops() ? extrapolate(x, axis, options) : x;
}

} // namespace gradfuse::importing
