// Resizing along one axis. Shapes are known, so it becomes a Gather at constant indices and a sum
// with constant weights, which differentiate like any others. Modes have ONNX's names.
#pragma once

#include "Common/Building.h"

namespace gradfuse::importing {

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

/// Scales are stored as float32, so that 10 * 0.7 falls just short of 7. Rounding to that precision
/// before rounding to an integer gives what the exporter meant.
double inScalePrecision(double x);

std::int64_t checkedLength(double length);

/// Takes the element at each of the `axis.to` indices.
Expr pickAlong(Expr x, const ResizedAxis &axis, IntsRef indices);

Expr resizeAlong(Expr x, const ResizedAxis &axis, const ResizeOptions &options);

} // namespace gradfuse::importing
