// Pools with a fixed window, and their gradients.
#include "Common/Pooling.h"
#include "MindIR/Importers.h"
#include "MindIR/Ops/Windows.h"

namespace gradfuse::mindir {
namespace {

/// The settings of a classic pool, which are inputs from `first` on if they are not attributes.
Attrs classicPool(const Call &call, Expr x, std::size_t first) {
  const bool isOld = static_cast<bool>(call.attribute("ksize"));
  const auto sizesOf = [&](const Setting &setting) {
    // This op has its sizes between those of the batch and the channels.
    if (call.op() != "MaxPoolWithArgmax")
      return setting.perAxis(x.rank() - 2, 1);
    const Ints all = setting.perAxis(x.rank(), 1);
    return Ints(all.begin() + 1, all.end() - 1);
  };
  Sliding sliding(sizesOf(call.setting(first, isOld ? "ksize" : "kernel_size")));
  sliding.strides = sizesOf(call.setting(first + 1, "strides"));
  const std::string_view mode =
      paddingMode(call.setting(first + 2, isOld ? "padding" : "pad_mode"));
  applyPadding(sliding, call, mode, spatialSize(x));
  return sliding.poolAttrs()
      .with({attr::ceilMode, mode != "same" && call.attribute("ceil_mode").integer(0) == 1})
      .with({attr::countIncludePad,
             call.op().starts_with("AvgPool3D") && call.attribute("count_include_pad").flag(true)});
}

Value importMaxPool(const Call &call) {
  const Expr x = call.tensorOfRank(0, 4, 5);
  const Expr y = maxPool(x, classicPool(call, x, 1));
  // What its indices mean depends on the device.
  return call.op() == "MaxPoolWithArgmax" ? Value::tuple({y, Value()}) : y;
}

Value importAvgPool(const Call &call) {
  const Expr x = call.tensorOfRank(0, 4, 5);
  return dividedPool(x, classicPool(call, x, 1), call.attribute("divisor_override").integer(0));
}

/// PyTorch's kernel, stride and padding, as inputs 1 to 3 or as attributes.
Sliding paddedSliding(const Call &call, Expr x) {
  Sliding sliding(
      call.setting(1, call.attribute("ksize") ? "ksize" : "kernel_size").perAxis(x.rank() - 2, 1));
  const Setting strides = call.setting(2, "strides");
  sliding.strides = strides ? strides.perAxis(sliding.rank(), 1) : sliding.kernel;
  sliding.padBefore = sliding.padAfter = call.setting(3, "pads").perAxis(sliding.rank(), 0);
  return sliding;
}

/// Input 0, with a batch of one if it has none.
Expr batchedImage(const Call &call) {
  const std::int64_t rank = spatialRankOf(call) + 2;
  const Expr x = call.tensorOfRank(0, rank - 1, rank);
  return x.rank() == rank ? x : unsqueeze(x, 0);
}

/// Drops that batch from a result.
Expr batchedAsGiven(const Call &call, Expr y) {
  return y.rank() == call.tensor(0).rank() ? y : squeeze(y, 0);
}

Value importMaxPoolWithIndices(const Call &call) {
  const Expr x = batchedImage(call);
  Sliding sliding = paddedSliding(call, x);
  sliding.dilations = call.setting(4, "dilation").perAxis(sliding.rank(), 1);
  const Attrs attrs =
      sliding.poolAttrs().with({attr::ceilMode, call.setting(5, "ceil_mode").flag()});
  const Expr positions = call.builder().createAll({Op::MaxPoolWithArgmax, attrs}, {x})[1];
  // As an attribute, the type may be in Ascend's numbering, where int32 is 3 and int64 is 4.
  const Setting type = call.setting(6, "argmax_type");
  const std::int64_t number = type.value().isNumber() ? type.integer() : 0;
  const DType indexType =
      number == 3 ? DType::Int32 : (number == 4 ? DType::Int64 : type.dtype(DType::Int64));
  return Value::tuple(
      {batchedAsGiven(call, maxPool(x, attrs)),
       call.op() == "MaxPoolWithMask" ? Expr() : batchedAsGiven(call, cast(positions, indexType))});
}

Value importPaddedAvgPool(const Call &call) {
  const Expr x = batchedImage(call);
  const Attrs attrs =
      paddedSliding(call, x)
          .poolAttrs()
          .with({attr::ceilMode, call.setting(4, "ceil_mode").flag()})
          .with({attr::countIncludePad, call.setting(5, "count_include_pad").flag(true)});
  return batchedAsGiven(call,
                        dividedPool(x, attrs, call.setting(6, "divisor_override").integer(0)));
}

/// (x, y, dy).
Value importPoolGrad(const Call &call) {
  const Expr x = call.tensorOfRank(0, 4, 5), dy = call.tensor(2);
  const Attrs attrs = classicPool(call, x, 3);
  if (call.mainOp() == Op::AvgPoolGrad)
    return call.builder().create(Op::AvgPoolGrad, {dy}, attrs.with({attr::shape, x.shape()}));
  return call.builder().create(call.mainOp(), {x, call.tensor(1), dy}, attrs);
}

/// (x, dy, positions); the adaptive ones have dy first.
Value importPoolGradByIndices(const Call &call) {
  const std::size_t x = call.op().starts_with("Adaptive") ? 1 : 0;
  return scatterInChannels(spatialRankOf(call), call.tensor(1 - x), call.tensor(2),
                           call.tensor(x).shape(), ScatterMode::Add);
}

/// (values, positions), then the pool's kernel, stride and padding, and the result's size.
Value importMaxUnpool(const Call &call) {
  const std::int64_t rank = spatialRankOf(call);
  const Expr x = call.tensorOfRank(0, rank + 1, rank + 2);
  const Ints kernel = call.setting(2, "ksize").perAxis(rank, 1);
  const Setting stride = call.setting(3, "strides"), wanted = call.setting(5, "output_shape");
  const Ints strides = stride ? stride.perAxis(rank, 1) : kernel;
  const Ints pads = call.setting(4, "pads").perAxis(rank, 0);
  const Ints sizes = wanted.integersOrNone().empty() ? Ints() : wanted.perAxis(rank, 1);
  Shape shape = x.shape();
  for (std::int64_t at = 0; at < rank; ++at) {
    std::int64_t &size = shape[x.rank() - rank + at];
    size = sizes.empty()
               ? (requireSize("a size", size) - 1) * strides[at] + kernel[at] - 2 * pads[at]
               : sizes[at];
  }
  return scatterInChannels(spatialRankOf(call), x, call.tensor(1), shape, ScatterMode::Replace);
}

} // namespace

OpRows poolingOps() {
  return {
      {"MaxPool MaxPoolWithArgmax", importMaxPool, Op::MaxPool},
      {"MaxPool3D", importMaxPool, Op::MaxPool3D},
      {"AvgPool", importAvgPool, Op::AvgPool},
      {"AvgPool3D", importAvgPool, Op::AvgPool3D},
      {"MaxPoolWithArgmaxV2 MaxPool3DWithArgmax MaxPoolWithIndices MaxPoolWithMask",
       importMaxPoolWithIndices, Op::MaxPool},
      {"AvgPool1D AvgPool2D AvgPool3DExt", importPaddedAvgPool, Op::AvgPool},
      {"MaxPoolGrad", importPoolGrad, Op::MaxPoolGrad},
      {"AvgPoolGrad", importPoolGrad, Op::AvgPoolGrad},
      {"MaxPool3DGrad", importPoolGrad, Op::MaxPool3DGrad},
      {"MaxPoolGradWithArgmaxV2 MaxPool3DGradWithArgmax MaxPoolGradWithIndices "
       "AdaptiveMaxPool2DGrad AdaptiveMaxPool3DGrad",
       importPoolGradByIndices, Op::TensorScatterElements},
      {"MaxUnpool2D MaxUnpool2DExt MaxUnpool3D", importMaxUnpool, Op::TensorScatterElements},
  };
}

} // namespace gradfuse::mindir
