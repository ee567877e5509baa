// Ops that sample the last axes anew: adaptive pools and interpolation.
#include "Common/Resampling.h"
#include "Common/GridSampling.h"
#include "MindIR/Importers.h"
#include "MindIR/Ops/Windows.h"

namespace gradfuse::mindir {
namespace {

Expr poolAlong(Op op, Expr x, std::int64_t axis, std::int64_t count) {
  constexpr std::int64_t maxUnevenWindows = 1 << 12;
  const std::int64_t size = x.dim(axis);
  if (size % count == 0) {
    Shape shape = x.shape();
    shape[axis] = size / count;
    shape.insert(shape.begin() + axis, count);
    return reduce(op, reshape(x, shape), {axis + 1}, false);
  }
  if (count > maxUnevenWindows)
    fail("it has {} uneven windows, and at most {} are supported", count, maxUnevenWindows);
  Exprs windows;
  for (std::int64_t at = 0; at < count; ++at)
    windows.push_back(reduce(op, slice(x, axis, at * size / count, ceilDiv((at + 1) * size, count)),
                             {axis}, true));
  return concat(windows, axis);
}

/// Where the first maximum of each window is in its channel, for a result of that shape.
Expr adaptiveArgmax(Expr x, std::int64_t first, IntsRef pooled) {
  const IntsRef plane = IntsRef(x.shape()).drop_front(first);
  Expr places = broadcastTo(reshape(iota(x.builder(), elementCount(plane)), plane), x.shape());
  for (std::int64_t axis = x.rank() - 1; axis >= first; --axis) {
    const std::int64_t size = x.dim(axis), count = pooled[axis];
    // A window that is shorter than the longest repeats its last element.
    const Expr window = iota(x.builder(), count, 0, 2);
    const Expr taps = minimum(window * size / count + iota(x.builder(), ceilDiv(size, count) + 1),
                              ((window + 1) * size - 1) / count);
    const Expr windows = gather(x, taps, axis);
    const Attrs attrs{{attr::axis, axis + 1}, {attr::dstType, DType::Int64}};
    const Expr best = unsqueeze(x.builder().create(Op::Argmax, {windows}, attrs), axis + 1);
    x = squeeze(gatherElements(windows, best, axis + 1), axis + 1);
    places = squeeze(gatherElements(gather(places, taps, axis), best, axis + 1), axis + 1);
  }
  return places;
}

Value importAdaptivePool(const Call &call) {
  const std::int64_t rank = spatialRankOf(call);
  Expr x = call.tensorOfRank(0, rank);
  const Ints sizes = call.setting(1, "output_size").perAxis(rank, -1);
  for (const std::int64_t size : IntsRef(x.shape()).take_back(rank))
    requireSize("a size", size);
  const std::int64_t first = x.rank() - rank;
  if (sizes == Ints(rank, 1))
    x = reduce(call.mainOp(), x, axisRange(first, x.rank()), true);
  for (std::int64_t axis = first; axis < x.rank(); ++axis)
    if (const std::int64_t size = sizes[axis - first]; size != -1 && size != x.dim(axis))
      x = poolAlong(call.mainOp(), x, axis, requireSize("output_size", size));
  if (call.mainOp() != Op::ReduceMax)
    return x;
  const Expr places = adaptiveArgmax(call.tensor(0), first, x.shape());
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
  return resized(call, {"linear", mode.choice({"asymmetric", "align_corners", "half_pixel"},
                                              "align_corners")});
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
      {"GridSampler2D GridSampler3D", importGridSampler, Op::GatherD},
  };
}

} // namespace gradfuse::mindir
