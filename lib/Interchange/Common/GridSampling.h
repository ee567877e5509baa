#pragma once

#include "Common/Building.h"

namespace gradfuse::importing {

struct GridOptions {
  /// "linear" or "bilinear", "nearest", "cubic" or "bicubic".
  std::string_view mode;
  /// "zeros", "border" or "reflection".
  std::string_view padding;
  bool alignCorners = false;
};

/// PyTorch's grid_sample in any number of spatial dims, differentiable in x and in the grid.
Expr gridSample(Expr x, Expr grid, const GridOptions &options);

/// The grid for gridSample() of an image of those spatial sizes, under each matrix of `theta`.
Expr affineGrid(Expr theta, IntsRef sizes, bool alignCorners);

} // namespace gradfuse::importing
