// Core ATen's gradient ops. Each follows from its forward op, by the rules of the bprop stage.
#include "Torch/Importers.h"

#include "Common/Normalizations.h"
#include "Common/Pooling.h"
#include "Torch/Ops/Shared.h"
#include "gradfuse/Autodiff/Autodiff.h"

namespace gradfuse::torch {
namespace {

/// The gradient of each operand of `forward`, for the one in argument 0. An integer gets none.
Exprs gradientsOf(const Call &call, Exprs operands,
                  llvm::function_ref<Expr(llvm::ArrayRef<Expr>)> forward) {
  call.ignoreRest();
  operands.push_back(call.self());
  const Region backward = call.builder().region(
      call.builder().types(idsOf(operands)), [&](Builder &build, llvm::ArrayRef<Expr> standIns) {
        const Expr y = forward(standIns.drop_back());
        Values variables;
        for (const Expr standIn : standIns.drop_back())
          if (isFloat(standIn.dtype()))
            variables.push_back(standIn);
        return backpropagate(build, {y}, {reshape(standIns.back(), y.shape())}, variables);
      });
  return call.builder().inlineGraph(*backward, idsOf(operands));
}

Expr zerosOf(const Call &call, const Shape &shape) {
  return call.builder().splat(call.self().dtype(), shape, 0);
}

Results importConvolutionGrad(const Call &call) {
  return gradientsOf(call, {call.tensor(1), call.tensor(2), zerosOf(call, {call.self().dim(1)})},
                     [&](llvm::ArrayRef<Expr> in) { return convolve(call, in[0], in[1], in[2]); });
}

Results importAvgPoolGrad(const Call &call) {
  return gradientsOf(call, {call.tensor(1)},
                     [&](llvm::ArrayRef<Expr> in) { return averagePoolOf(call, in[0]); });
}

Results importAdaptivePoolGrad(const Call &call) {
  return gradientsOf(call, {call.tensor(1)}, [&](llvm::ArrayRef<Expr> in) {
    return adaptivePool(Op::ReduceMean, withBatch(in[0], 2),
                        {call.self().dim(-2), call.self().dim(-1)});
  });
}

Results importMaxPoolGrad(const Call &call) {
  call.ignoreRest();
  return scatterInChannels(call.spatialRank(), call.self(), call.tensor("indices"),
                           call.result().shape, ScatterMode::Add);
}

Results importEmbeddingGrad(const Call &call) {
  return gradientsOf(call, {zerosOf(call, call.result().shape), call.tensor(1)},
                     [&](llvm::ArrayRef<Expr> in) { return embed(call, in[0], in[1]); });
}

/// These get the statistics of the forward op in place of its epsilon. `rows` is the data's
/// shape as a matrix of normalized rows, and `summed` lists the axes that a weight is shared along.
Results normalizationGrad(const Call &call, const Shape &rows, Expr weight, IntsRef summed) {
  call.ignoreRest();
  const Expr dy = widenHalf(call.self()), x = cast(call.tensor(1), dy.dtype());
  const auto perRow = [&](Key key) {
    return reshape(cast(call.tensor(key), dy.dtype()), {rows[0], 1});
  };
  const Expr normalized = (reshape(x, rows) - perRow("mean")) * perRow("rstd");
  const Expr scaled = reshape(weight ? dy * cast(weight, dy.dtype()) : dy, rows);
  const Expr dx = gradientThroughNormalization(scaled, normalized, perRow("rstd"), 1);
  return {reshape(dx, x.shape()), reduceSum(dy * reshape(normalized, x.shape()), summed, false),
          reduceSum(dy, summed, false)};
}

Results importLayerNormGrad(const Call &call) {
  const IntsRef shape = call.self().shape();
  const std::int64_t axis =
      normalizeAxis(-std::ssize(call.integers("normalized_shape")), std::ssize(shape));
  return normalizationGrad(
      call, {elementCount(shape.take_front(axis)), elementCount(shape.drop_front(axis))},
      call.operand("weight", call.self().dtype()), axisRange(0, axis));
}

Results importGroupNormGrad(const Call &call) {
  const Expr dy = call.self();
  const std::int64_t rows =
      requireSize("the number of groups", call.tensor("mean").type().elements());
  Ints summed = axisRange(2, dy.rank());
  summed.push_back(0);
  return normalizationGrad(
      call, {rows, dy.type().elements() / rows},
      call.has("weight") ? alongAxis(call.tensor("weight"), 1, dy.rank()) : Expr(), summed);
}

} // namespace

OpRows gradientOps() {
  return {
      {"convolution_backward", importConvolutionGrad, Op::Conv2DBackpropInput},
      {"avg_pool2d_backward", importAvgPoolGrad, Op::AvgPoolGrad},
      {"_adaptive_avg_pool2d_backward", importAdaptivePoolGrad, Op::BroadcastTo},
      {"max_pool2d_with_indices_backward", importMaxPoolGrad, Op::TensorScatterElements},
      {"embedding_dense_backward", importEmbeddingGrad, Op::UnsortedSegmentSum},
      {"native_layer_norm_backward", importLayerNormGrad, Op::ReduceMean},
      {"native_group_norm_backward", importGroupNormGrad, Op::ReduceMean},
  };
}

} // namespace gradfuse::torch
