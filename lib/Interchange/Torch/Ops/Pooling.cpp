// Pools, with a fixed window or a fixed result.
#include "Torch/Importers.h"

#include "Common/Pooling.h"
#include "Torch/Ops/Shared.h"

namespace gradfuse::torch {
namespace {

Attrs windowOf(const Call &call) {
  Sliding sliding(call.perAxis("kernel_size", call.spatialRank(), 1));
  sliding.strides =
      call.integers("stride").empty() ? sliding.kernel : call.perAxis("stride", sliding.rank(), 1);
  sliding.padBefore = sliding.padAfter = call.perAxis("padding", sliding.rank(), 0);
  sliding.dilations = call.perAxis("dilation", sliding.rank(), 1);
  return sliding.poolAttrs().with({attr::ceilMode, call.flag("ceil_mode")});
}

Results importMaxPool(const Call &call) {
  const Expr x = withBatch(call.self(), call.spatialRank());
  const Attrs window = windowOf(call);
  return {maxPool(x, window),
          call.builder().createAll({Op::MaxPoolWithArgmax, window}, {raiseLine(x)})[1]};
}

Results importAdaptivePool(const Call &call) {
  const std::int64_t rank = call.spatialRank();
  const Expr x = withBatch(call.inResultType(0), rank);
  const Ints sizes = call.perAxis("output_size", rank, 1);
  if (call.mainOp() == Op::ReduceMean)
    return adaptivePool(Op::ReduceMean, x, sizes);
  // Only the first maximum of a window gets a gradient.
  const Shape shape = adaptivePool(Op::ReduceMax, x, sizes).shape();
  const Expr places = adaptiveArgmax(x, 2, shape);
  return {reshape(gatherElements(flattenFrom(x, 2), flattenFrom(places, 2), 2), shape), places};
}

Results importMaxUnpool(const Call &call) {
  call.ignoreRest();
  return scatterInChannels(call.spatialRank(), call.self(), call.tensor(1), call.result().shape,
                           ScatterMode::Replace);
}

} // namespace

Expr averagePoolOf(const Call &call, Expr x) {
  return dividedPool(
      withBatch(x, call.spatialRank()),
      windowOf(call).with({attr::countIncludePad, call.flag("count_include_pad", true)}),
      call.integer("divisor_override", 0));
}

OpRows poolingOps() {
  const auto importAvgPool = [](const Call &call) -> Results {
    return averagePoolOf(call, call.inResultType(0));
  };
  return {
      {"max_pool1d max_pool2d max_pool1d_with_indices max_pool2d_with_indices", importMaxPool,
       Op::MaxPool},
      {"max_pool3d max_pool3d_with_indices", importMaxPool, Op::MaxPool3D},
      {"avg_pool1d avg_pool2d", importAvgPool, Op::AvgPool},
      {"avg_pool3d", importAvgPool, Op::AvgPool3D},
      {"adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d _adaptive_avg_pool2d "
       "_adaptive_avg_pool3d",
       importAdaptivePool, Op::ReduceMean},
      {"adaptive_max_pool1d adaptive_max_pool2d adaptive_max_pool3d", importAdaptivePool,
       Op::ReduceMax},
      {"max_unpool2d max_unpool3d", importMaxUnpool, Op::TensorScatterElements},
  };
}

} // namespace gradfuse::torch
