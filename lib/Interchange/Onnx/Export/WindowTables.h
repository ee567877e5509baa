#pragma once

#include "gradfuse/IR/Builder.h"

namespace gradfuse::onnx::exporting {

/// Tables with a row for each window, over the flattened spatial axes.
struct WindowTables {
  WindowTables(Builder &build, const Attrs &attrs, IntsRef image);

  /// From an image to [N, C, windows, cells], with zeros for the padding.
  Expr cellsOf(Expr x) const;
  /// The adjoint: adds each cell to its element of an image. `cells` may broadcast.
  Expr sumInto(const Shape &image, Expr cells) const;

  /// [windows, cells]: the element under each cell. A cell in the padding repeats another one, in a
  /// way that leaves the window's first maximum where it is.
  Expr places;
  /// [windows, cells]: whether the cell lies in the image.
  Expr isInside;
  /// [windows]: the cells that lie in the image, and what an average divides by.
  Expr insideCount, divisor;
};

} // namespace gradfuse::onnx::exporting
