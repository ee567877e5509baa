// Interpolation, on a regular grid or a given one.
#include "Torch/Importers.h"

#include "Common/GridSampling.h"
#include "Common/Resampling.h"
#include <cmath>

namespace gradfuse::torch {
namespace {

/// PyTorch finds the nearest element in float32, and its rounding decides some of them.
Expr nearestAlong(Expr x, const ResizedAxis &axis, bool isExact, bool hasScale) {
  const float step = hasScale ? static_cast<float>(1 / axis.scale)
                              : static_cast<float>(axis.from) / static_cast<float>(axis.to);
  Ints indices;
  for (std::int64_t index = 0; index < axis.to; ++index) {
    const auto source =
        static_cast<float>((static_cast<double>(index) + (isExact ? 0.5 : 0)) * step);
    indices.push_back(static_cast<std::int64_t>(
        std::clamp<double>(std::floor(source), 0, static_cast<double>(axis.from - 1))));
  }
  return pickAlong(x, axis, indices);
}

/// For each spatial axis, the scale that was asked for. It is zero if only a size was.
std::vector<double> scalesOf(const Call &call, std::int64_t rank) {
  std::vector<double> scales = call.reals("scale_factors");
  if (scales.empty() && rank == 1)
    return {call.real("scales", 0)};
  if (scales.empty() && rank == 2)
    return {call.real("scales_h", 0), call.real("scales_w", 0)};
  if (scales.empty())
    return {call.real("scales_d", 0), call.real("scales_h", 0), call.real("scales_w", 0)};
  scales.resize(rank);
  return scales;
}

Results importUpsample(const Call &call) {
  call.ignore({"output_size"});
  const auto mentions = [&](std::string_view word) {
    return call.op().find(word) != std::string_view::npos;
  };
  const std::int64_t rank = call.spatialRank();
  const std::vector<double> scales = scalesOf(call, rank);
  const bool aligns = call.flag("align_corners"), antialiases = mentions("_aa");
  if (aligns && antialiases)
    fail("antialias together with align_corners is not supported");
  const ResizeOptions options{.mode = mentions("cubic") ? "cubic" : "linear",
                              .coordinates = aligns ? "align_corners" : "half_pixel",
                              .cubicCoefficient = antialiases ? -0.5 : -0.75,
                              .antialias = antialiases,
                              .excludeOutside = antialiases};
  Expr x = mentions("nearest") || !isFloat(call.self().dtype()) ? call.self() : call.input();
  if (!mentions("nearest") && !isFloat(x.dtype()))
    fail("it interpolates integers, which is not supported; convert them to floats");
  for (std::int64_t at = 0; at < rank; ++at) {
    ResizedAxis axis{
        2 + at, requireSize("a size", x.dim(2 + at)),
        checkedLength(static_cast<double>(requireSize("a size", call.result().dim(2 + at))))};
    const bool hasScale = scales[at] > 0 && (axis.to != axis.from || mentions("cubic"));
    axis.scale =
        hasScale ? scales[at] : static_cast<double>(axis.to) / static_cast<double>(axis.from);
    x = mentions("nearest") ? nearestAlong(x, axis, mentions("exact"), hasScale)
                            : resizeAlong(x, axis, options);
  }
  return x;
}

Results importGridSampler(const Call &call) {
  constexpr std::array modes{"bilinear", "nearest", "bicubic"},
      paddings{"zeros", "border", "reflection"};
  return gridSample(call.input(0), call.input(1),
                    {modes[wrapIndex(call.integer(2), 3)], paddings[wrapIndex(call.integer(3), 3)],
                     call.flag(4)});
}

Results importAffineGrid(const Call &call) {
  call.ignore({"size"});
  const Type result = call.result();
  const Expr theta = call.input();
  const std::int64_t axes = theta.dim(1);
  if (result.rank() != axes + 2)
    fail("the grid {} does not fit the transform", toString(result));
  return affineGrid(theta, IntsRef(result.shape).slice(1, axes), call.flag("align_corners"));
}

} // namespace

OpRows resamplingOps() {
  return {
      {"upsample_nearest1d upsample_nearest2d upsample_nearest3d _upsample_nearest_exact1d "
       "_upsample_nearest_exact2d _upsample_nearest_exact3d upsample_linear1d upsample_bilinear2d "
       "upsample_trilinear3d upsample_bicubic2d _upsample_bilinear2d_aa _upsample_bicubic2d_aa",
       importUpsample, Op::Gather},
      {"grid_sampler grid_sampler_2d grid_sampler_3d", importGridSampler, Op::GatherD},
      {"affine_grid_generator", importAffineGrid, Op::BatchMatMul},
  };
}

} // namespace gradfuse::torch
