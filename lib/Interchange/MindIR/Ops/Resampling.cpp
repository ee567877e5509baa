// Ops that sample the last axes anew: adaptive pools and interpolation.
#include "Common/Resampling.h"
#include "Common/GridSampling.h"
#include "Common/Pooling.h"
#include "MindIR/Importers.h"
#include "MindIR/Ops/Windows.h"

namespace gradfuse::mindir {
namespace {

Value importAdaptivePool(const Call &call) {
  const std::int64_t rank = spatialRankOf(call);
  const Expr x = adaptivePool(call.mainOp(), call.tensorOfRank(0, rank),
                              call.setting(1, "output_size").perAxis(rank, -1));
  if (call.mainOp() != Op::ReduceMax)
    return x;
  const Expr places = adaptiveArgmax(call.tensor(0), x.rank() - rank, x.shape());
  return Value::tuple({x, rank == 3 ? cast(places, DType::Int32) : places});
}

/// Input 1 gives the sizes; or if that is None, input 2 the scales.
Expr resized(const Call &call, const ResizeOptions &options) {
  const std::int64_t rank = spatialRankOf(call);
  Expr x = widenHalf(call.tensorOfRank(0, rank + 2, rank + 2));
  const Setting sizes = call.setting(1, "size");
  const std::vector<double> scales =
      sizes ? std::vector<double>() : call.setting(2, "scales").reals();
  if (!sizes && std::ssize(scales) != rank)
    fail("expected {} scales, found {}", rank, scales.size());
  for (std::int64_t at = 0; at < rank; ++at) {
    ResizedAxis axis{2 + at, requireSize("a size", x.dim(2 + at))};
    axis.to = checkedLength(sizes ? sizes.perAxis(rank, 1)[at] : scales[at] * axis.from);
    axis.scale = sizes ? 1.0 * axis.to / axis.from : scales[at];
    x = resizeAlong(x, axis, options);
  }
  return cast(x, call.tensor(0).dtype());
}

/// TensorFlow's conventions.
Value importResize(const Call &call) {
  const bool isNearest = call.op().starts_with("ResizeNearest");
  ResizeOptions options{isNearest ? "nearest" : "linear", "asymmetric", "floor"};
  if (call.setting(2, "align_corners").flag()) {
    options.coordinates = "align_corners";
    options.rounding = "round_prefer_ceil";
  } else if (call.setting(3, "half_pixel_centers").flag()) {
    options.coordinates = isNearest ? "tf_half_pixel_for_nn" : "half_pixel";
  }
  return resized(call, options);
}

/// TensorFlow's too, whose kernel differs with the half pixel.
Value importResizeBicubic(const Call &call) {
  if (call.setting(3, "half_pixel_centers").flag())
    return resized(call, {.mode = "cubic",
                          .coordinates = "half_pixel",
                          .cubicCoefficient = -0.5,
                          .excludeOutside = true});
  const bool aligns = call.setting(2, "align_corners").flag();
  return resized(call, {.mode = "cubic",
                        .coordinates = aligns ? "align_corners" : "asymmetric",
                        .cubicCoefficient = -0.75});
}

Value importResizeLine(const Call &call) {
  const Setting mode = call.setting(2, "coordinate_transformation_mode");
  const std::string_view coordinates =
      mode.choice({"asymmetric", "align_corners", "half_pixel"}, "align_corners");
  // A line of one element takes the first.
  return resized(call,
                 {"linear", coordinates == "half_pixel" ? "pytorch_half_pixel" : coordinates});
}

/// PyTorch's conventions.
Value importUpsample(const Call &call) {
  if (call.op().starts_with("UpsampleNearest"))
    return resized(call, {"nearest", "asymmetric", "floor"});
  return resized(call, {.mode = call.op() == "UpsampleBicubic2D" ? "cubic" : "linear",
                        .coordinates = call.setting(3, "align_corners").flag() ? "align_corners"
                                                                               : "half_pixel",
                        .cubicCoefficient = -0.75});
}

Value importGridSampler(const Call &call) {
  return gridSample(
      call.tensorOfRank(0, 4, 5),
      call.tensorOfRank(1, call.tensor(0).rank(), call.tensor(0).rank()),
      {call.setting(2, "interpolation_mode").choice({"bilinear", "nearest", "bicubic"}, "bilinear"),
       call.setting(3, "padding_mode").choice({"zeros", "border", "reflection"}, "zeros"),
       call.setting(4, "align_corners").flag()});
}

/// (theta, the size of the images) gives the grid that GridSampler takes.
Value importAffineGrid(const Call &call) {
  const Expr theta = widenHalf(call.tensorOfRank(0, 3, 3));
  const std::int64_t rank = requireSize("the number of axes", theta.dim(1));
  if (rank > 3)
    fail("it has {} spatial axes, but may have 2 or 3", rank);
  const Ints sizes = call.setting(1, "output_size").perAxis(rank, 1);
  const bool aligns = call.setting(2, "align_corners").flag();
  Shape shape(rank + 2, 1);
  shape.front() = theta.dim(0);
  shape.back() = rank;
  // Theta's columns are for x, y and z, which are the last axes first, and then the offset.
  const Exprs columns = split(theta, 2, Ints(rank + 1, 1));
  Expr grid = reshape(columns.back(), shape);
  for (std::int64_t axis = 0; axis < rank; ++axis) {
    const std::int64_t size = sizes[axis],
                       span = std::max<std::int64_t>(aligns ? size - 1 : size, 1);
    const Expr index = cast(iota(call.builder(), size, axis + 1, rank + 2), theta.dtype());
    grid = grid + reshape(columns[rank - 1 - axis], shape) * ((index * 2 + 1 - size) / span);
  }
  return cast(grid, call.tensor(0).dtype());
}

} // namespace

OpRows resamplingOps() {
  return {
      {"AdaptiveAvgPool1D AdaptiveAvgPool2D AdaptiveAvgPool3D AdaptiveAvgPool2DExt "
       "AdaptiveAvgPool3DExt",
       importAdaptivePool, Op::ReduceMean},
      {"AdaptiveMaxPool1D AdaptiveMaxPool2D AdaptiveMaxPool3D", importAdaptivePool, Op::ReduceMax},
      {"ResizeBilinear ResizeBilinearV2 ResizeNearestNeighbor ResizeNearestNeighborV2",
       importResize, Op::Gather},
      {"ResizeBicubic", importResizeBicubic, Op::Gather},
      {"ResizeLinear1D", importResizeLine, Op::Gather},
      {"UpsampleNearest1D UpsampleNearest2D UpsampleNearest3D UpsampleLinear1D UpsampleBilinear2D "
       "UpsampleTrilinear3D UpsampleBicubic2D",
       importUpsample, Op::Gather},
      {"AffineGrid", importAffineGrid, Op::Mul},
      {"GridSampler2D GridSampler3D", importGridSampler, Op::GatherD},
  };
}

} // namespace gradfuse::mindir
