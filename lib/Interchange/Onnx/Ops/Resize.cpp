// Resize, Upsample and GridSample. Every mode of Resize is separable, so each axis is resized on
// its own.
#include "Common/GridSampling.h"
#include "Common/Resampling.h"
#include "Onnx/Ops/Families.h"
#include "Onnx/Scope.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <cmath>

namespace gradfuse::onnx {
namespace {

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
    y = isFloat(dtype) ? widenHalf(y) : cast(y, DType::Float64);
  for (const ResizedAxis &axis : readResizedAxes(node, options)) {
    if (options.coordinates == "align_corners")
      refuseAmbiguousLength(node, axis);
    y = resizeAlong(y, axis, options);
  }
  return {interpolates && !isFloat(dtype) ? roundedTo(dtype, y) : cast(y, dtype)};
}

Bindings importGridSample(const NodeView &node) {
  const GridOptions options{
      node.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"}),
      node.choice("padding_mode", {"zeros", "border", "reflection"}), node.flag("align_corners")};
  return {gridSample(node.input(0), node.input(1), options)};
}

} // namespace

OpRows resizeOps() {
  return {{"GridSample", importGridSample, Op::GatherD},
          {"Resize", importResize, Op::Gather},
          {"Upsample", importResize, Op::Gather}};
}

} // namespace gradfuse::onnx
