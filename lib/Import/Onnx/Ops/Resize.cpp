// Resize and Upsample. Every mode is separable, and shapes are known, so each axis becomes a Gather
// at constant indices and a sum with constant weights, which differentiate like any others.
#include "Onnx/Ops/Families.h"
#include "Onnx/Scope.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace gradfuse::onnx {
namespace {

struct ResizeOptions {
  std::string_view mode;
  std::string_view coordinates = "asymmetric";
  /// Empty before opset 11, which rounds down when it enlarges and up when it shrinks.
  std::string_view rounding{};
  double cubicCoefficient = 0;
  double extrapolation = 0;
  bool antialias = false;
  bool excludeOutside = false;

  bool crops() const { return coordinates == "tf_crop_and_resize"; }
};

struct ResizedAxis {
  std::int64_t axis = 0, from = 0, to = 0;
  double scale = 1;
  /// The region of interest, as fractions of the axis.
  double start = 0, end = 1;
};

ResizeOptions readResizeOptions(const NodeView &node) {
  ResizeOptions options{node.choice("mode", {"nearest", "linear", "cubic"})};
  if (node.opType() == "Upsample" || node.opset() < 11)
    return options;
  options.coordinates =
      node.choice("coordinate_transformation_mode",
                  {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                   "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"});
  options.rounding =
      node.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  options.cubicCoefficient = node.real("cubic_coeff_a", -0.75);
  options.extrapolation = node.real("extrapolation_value", 0);
  options.antialias = node.flag("antialias");
  options.excludeOutside = node.flag("exclude_outside");
  return options;
}

/// Scales are stored as float32, so that 10 * 0.7 falls just short of 7. Rounding to that precision
/// before rounding to an integer gives what the exporter meant.
double inScalePrecision(double x) { return std::abs(x) < 0x1p22 ? static_cast<float>(x) : x; }

std::int64_t checkedLength(double length) {
  if (!(length >= 0 && length <= maxTableElements))
    fail("an axis cannot be resized to {} elements", length);
  return static_cast<std::int64_t>(length);
}

void applyScales(llvm::MutableArrayRef<ResizedAxis> axes, llvm::ArrayRef<double> scales) {
  if (scales.size() != axes.size())
    fail("expected {} scales, found {}", axes.size(), scales.size());
  for (auto [axis, scale] : llvm::zip(axes, scales)) {
    if (!(scale > 0))
      fail("a scale must be positive, not {}", scale);
    axis.scale = scale;
    axis.to = scale == 1 ? axis.from : checkedLength(inScalePrecision(scale * axis.from));
  }
}

void applySizes(llvm::MutableArrayRef<ResizedAxis> axes, IntsRef sizes, std::string_view policy) {
  if (sizes.size() != axes.size())
    fail("expected {} sizes, found {}", axes.size(), sizes.size());
  std::vector<double> scales;
  for (auto [axis, size] : llvm::zip(axes, sizes)) {
    if (axis.from == 0 && size != 0)
      fail("axis {} is empty, and cannot be resized to {}", axis.axis, size);
    axis.to = size == axis.from ? size : checkedLength(size);
    axis.scale = scales.emplace_back(size == axis.from ? 1 : 1.0 * size / axis.from);
  }
  if (policy == "stretch")
    return;
  const auto [least, most] = std::minmax_element(scales.begin(), scales.end());
  for (ResizedAxis &axis : axes) {
    axis.scale = policy == "not_larger" ? *least : *most;
    axis.to = checkedLength(axis.scale * axis.from + 0.5);
  }
}

void applyRegion(llvm::MutableArrayRef<ResizedAxis> axes, llvm::ArrayRef<double> roi) {
  if (roi.size() != 2 * axes.size() ||
      !llvm::all_of(roi, [](double x) { return std::isfinite(x); }))
    fail("roi must hold a finite start and end for each of {} axes", axes.size());
  for (std::size_t index = 0; index < axes.size(); ++index) {
    axes[index].start = roi[index];
    axes[index].end = roi[axes.size() + index];
  }
}

std::vector<ResizedAxis> readResizedAxes(const NodeView &node, const ResizeOptions &options) {
  const Expr x = node.input(0);
  std::vector<ResizedAxis> axes;
  for (const std::int64_t given : node.integers("axes", axisRange(0, x.rank()))) {
    const std::int64_t axis = normalizeAxis(given, x.rank());
    if (llvm::any_of(axes, [&](const ResizedAxis &other) { return other.axis == axis; }))
      fail("axis {} is listed twice", axis);
    axes.push_back({axis, x.dim(axis)});
  }
  // Exporters also leave an input out by giving an empty tensor.
  const auto isGiven = [&](std::size_t input) {
    return node.has(input) && node.input(input).type().elements() > 0;
  };
  if (options.rounding.empty())
    applyScales(axes, node.has(1) ? node.constantReals(1) : node.reals("scales"));
  else if (isGiven(2) == isGiven(3))
    fail("exactly one of scales and sizes must be given");
  else if (isGiven(2))
    applyScales(axes, node.constantReals(2));
  else
    applySizes(axes, node.constantIntegers(3),
               node.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"}));
  if (options.crops() && isGiven(1))
    applyRegion(axes, node.constantReals(1));
  return axes;
}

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

/// Repeating each element is a broadcast, which fuses and has a plain sum for its gradient.
Expr pickAlong(Expr x, const ResizedAxis &axis, IntsRef indices) {
  const std::int64_t copies = axis.to / axis.from;
  bool repeats = axis.to % axis.from == 0;
  for (std::int64_t index = 0; repeats && index < axis.to; ++index)
    repeats = indices[index] == index / copies;
  if (!repeats)
    return gather(x, indexList(x.builder(), indices), axis.axis);
  Shape repeated = x.shape(), result = x.shape();
  repeated.insert(repeated.begin() + axis.axis + 1, copies);
  result[axis.axis] = axis.to;
  return reshape(broadcastTo(unsqueeze(x, axis.axis + 1), repeated), result);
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

Expr interpolateAlong(Expr x, const ResizedAxis &axis, const ResizeOptions &options,
                      llvm::ArrayRef<double> coordinates) {
  // Antialiasing widens the filter by as much as the axis shrinks.
  const double stretch = options.antialias ? std::min(axis.scale, 1.0) : 1;
  const std::int64_t reach = checkedLength(std::ceil((options.mode == "linear" ? 1 : 2) / stretch));
  Shape table{axis.to, 2 * reach};
  Ints indices;
  indices.reserve(tableSize(table));
  std::vector<double> weights;
  for (const double coordinate : coordinates) {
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
Expr extrapolate(Expr y, const ResizedAxis &axis, llvm::ArrayRef<double> coordinates,
                 double value) {
  Ints inside;
  for (const double coordinate : coordinates)
    inside.push_back(coordinate >= 0 && coordinate <= axis.from - 1);
  const Expr mask = y.builder().constant(Literal::ofIntegers(DType::Bool, {axis.to}, inside));
  return where(alongAxis(mask, axis.axis, y.rank()), y, value);
}

Expr resizeAlong(Expr x, const ResizedAxis &axis, const ResizeOptions &options) {
  if (axis.to == axis.from && axis.scale == 1 && axis.start == 0 && axis.end == 1)
    return x;
  if (axis.to == 0)
    return slice(x, axis.axis, 0, 0);
  std::vector<double> coordinates;
  for (std::int64_t index = 0; index < axis.to; ++index)
    coordinates.push_back(sourceCoordinate(options.coordinates, axis, index));
  if (options.mode == "nearest") {
    Ints indices;
    for (const double coordinate : coordinates)
      indices.push_back(clampedIndex(nearestPosition(options.rounding, axis, coordinate), axis));
    x = pickAlong(x, axis, indices);
  } else {
    x = interpolateAlong(x, axis, options, coordinates);
  }
  return options.crops() ? extrapolate(x, axis, coordinates, options.extrapolation) : x;
}

/// A cubic filter overshoots, so the result also saturates.
Expr roundedTo(DType dtype, Expr y) {
  const int bits = 8 * static_cast<int>(byteWidth(dtype)) - (isUnsigned(dtype) ? 0 : 1);
  const double limit = std::ldexp(1.0, bits);
  return cast(clip(unary(Op::Rint, y), isUnsigned(dtype) ? 0 : -limit, limit - 1), dtype);
}

/// Under align_corners, ONNX 1.21 spreads the samples over the scaled length before it is rounded
/// down, and later releases and PyTorch over the output's length. The opset does not tell which.
void refuseAmbiguousLength(const NodeView &node, const ResizedAxis &axis) {
  const double scaled = inScalePrecision(axis.scale * axis.from);
  if (scaled != axis.to && node.scope().context().model.producer != "pytorch")
    fail("with align_corners, releases of ONNX disagree on scaling {} elements to {:g}; give whole "
         "sizes instead",
         axis.from, scaled);
}

Bindings importResize(const NodeView &node) {
  const ResizeOptions options = readResizeOptions(node);
  const DType dtype = node.input(0).dtype();
  const bool interpolates = options.mode != "nearest";
  Expr y = node.input(0);
  if (interpolates)
    y = isFloat(dtype) ? widened(y) : cast(y, DType::Float64);
  for (const ResizedAxis &axis : readResizedAxes(node, options)) {
    if (options.coordinates == "align_corners")
      refuseAmbiguousLength(node, axis);
    y = resizeAlong(y, axis, options);
  }
  return {interpolates && !isFloat(dtype) ? roundedTo(dtype, y) : cast(y, dtype)};
}

} // namespace

OpRows resizeOps() {
  return {{"Resize", importResize, Op::Gather}, {"Upsample", importResize, Op::Gather}};
}

} // namespace gradfuse::onnx
