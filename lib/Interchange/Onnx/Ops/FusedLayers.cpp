// The layers that onnxruntime's optimizers fuse, taken apart again. Its CPU kernels define them.
#include "Common/Activations.h"
#include "Common/Normalizations.h"
#include "Onnx/Ops/Layers.h"
#include "Onnx/Ops/Windows.h"

namespace gradfuse::onnx {
namespace {

Bindings importFusedGemm(const NodeView &node) {
  const auto alpha = [&](double otherwise) { return node.real("activation_alpha", otherwise); };
  // Selu calls its second coefficient gamma.
  const auto beta = [&](double otherwise) {
    return node.real("activation_beta", node.real("activation_gamma", otherwise));
  };
  const Expr y = gemmOf(node);
  return {node.hasAttribute("activation") ? activationNamed(node.text("activation"), alpha, beta)(y)
                                          : y};
}

Bindings importFusedConv(const NodeView &node) {
  const Expr x = imageInput(node);
  Expr y = convolutionOf(node, x, node.input(1, x.rank()), node.optionalInput(2));
  if (node.has(3))
    y = y + node.input(3, y.rank());
  Coefficients next(node, "activation_params");
  return {node.hasAttribute("activation") ? activationNamed(node.text("activation"), next, next)(y)
                                          : y};
}

Bindings importFusedMatMul(const NodeView &node) {
  const auto operand = [&](std::size_t index, const char *batchFlag, const char *flag) {
    const Expr x = node.flag(batchFlag) ? moveAxis(node.inputOfRankAtLeast(index, 3), 0, -2)
                                        : node.input(index);
    return node.flag(flag) && x.rank() > 1 ? moveAxis(x, -1, -2) : x;
  };
  const Expr y =
      numpyMatMul(operand(0, "transBatchA", "transA"), operand(1, "transBatchB", "transB"));
  const double alpha = node.real("alpha", 1);
  return {alpha == 1 ? y : y * alpha};
}

/// Adds the vector that is that input, if there is one, along the last axis.
Expr plusVector(const NodeView &node, Expr x, std::size_t input) {
  if (node.has(input) && node.input(input).shape() != Shape{x.dim(-1)})
    fail("input {} must be [{}], but is {}", input, x.dim(-1), toString(node.input(input).shape()));
  return node.has(input) ? x + node.input(input) : x;
}

template <bool ByTanh> Bindings importBiasGelu(const NodeView &node) {
  return {gelu(plusVector(node, node.input(0), 1), ByTanh)};
}

Bindings importQuickGelu(const NodeView &node) {
  return {node.input(0) * sigmoid(node.input(0) * node.real("alpha", 1.702))};
}

double fusedEpsilon(const NodeView &node) { return node.real("epsilon", 1e-12); }

Expr sumWithSkip(const NodeView &node, std::size_t bias) {
  const Expr x = node.inputOfRankAtLeast(0, 2);
  return plusVector(node, x + broadcastTo(node.input(1), x.shape()), bias);
}

Bindings importSkipLayerNormalization(const NodeView &node) {
  const Expr sum = sumWithSkip(node, 4);
  const Moments moments(cast(sum, DType::Float32), {sum.rank() - 1});
  return {
      layerNorm(sum, sum.rank() - 1, fusedEpsilon(node), node.input(2, 1), node.optionalInput(3)),
      moments.mean, rsqrt(moments.variance + fusedEpsilon(node)), sum};
}

Bindings importSkipSimplifiedLayerNormalization(const NodeView &node) {
  const Expr sum = sumWithSkip(node, 3);
  const auto [normalized, factor] = rmsNormalized(sum, sum.rank() - 1, fusedEpsilon(node));
  return {cast(normalized, sum.dtype()) * node.input(2, 1), fullLike(factor, 0), factor, sum};
}

Bindings importEmbedLayerNormalization(const NodeView &node) {
  return normalizedEmbeddings(node, node.has(8) ? node.input(8, 2) : Expr(),
                              [](std::size_t, Expr part) { return part; });
}

} // namespace

Bindings normalizedEmbeddings(const NodeView &node, Expr positions,
                              llvm::function_ref<Expr(std::size_t input, Expr part)> decode) {
  enum : std::size_t {
    Ids,
    Segments,
    WordTable,
    PositionTable,
    SegmentTable,
    Gamma,
    Beta,
    Padding
  };
  const Expr ids = node.input(Ids, 2), places = node.input(PositionTable, 2);
  if (node.has(Segments) != node.has(SegmentTable))
    fail("segment_ids and segment_embedding go together");
  if (!positions && ids.dim(1) > places.dim(0))
    fail("the sequence has {} tokens, but there are {} positions", ids.dim(1), places.dim(0));
  const auto rows = [&](std::size_t table, Expr indices) {
    return decode(table, gather(node.input(table, 2), indices, 0));
  };
  Expr sum =
      rows(WordTable, ids) + (positions ? rows(PositionTable, positions)
                                        : decode(PositionTable, slice(places, 0, 0, ids.dim(1))));
  if (node.has(Segments))
    sum = sum + rows(SegmentTable, node.input(Segments, 2));

  const Expr y = layerNorm(sum, 2, fusedEpsilon(node), decode(Gamma, node.input(Gamma, 1)),
                           decode(Beta, node.input(Beta, 1)));
  if (!node.has(Padding))
    return {y, node.builder().splat(DType::Int32, {ids.dim(0)}, 0), sum};
  return {y, reduceSum(cast(equal(node.input(Padding, 2), 1), DType::Int32), {1}, false), sum};
}

OpRows fusedLayerOps() {
  return {
      {"com.microsoft.BiasGelu", importBiasGelu<false>, Op::GeLU, {2, ""}},
      // `mask_index_type` only says whether the second output is there.
      {"com.microsoft.EmbedLayerNormalization",
       importEmbedLayerNormalization,
       Op::LayerNorm,
       {9, "epsilon mask_index_type"}},
      {"com.microsoft.FastGelu", importBiasGelu<true>, Op::GeLU, {2, ""}},
      {"com.microsoft.FusedConv",
       importFusedConv,
       Op::Conv2D,
       {4, "activation activation_params auto_pad dilations group kernel_shape pads strides"}},
      {"com.microsoft.FusedGemm",
       importFusedGemm,
       Op::MatMul,
       {3,
        "activation activation_alpha activation_beta activation_gamma alpha beta transA transB"}},
      {"com.microsoft.FusedMatMul",
       importFusedMatMul,
       Op::MatMul,
       {2, "alpha transA transB transBatchA transBatchB"}},
      {"com.microsoft.Gelu", importBiasGelu<false>, Op::GeLU, {1, ""}},
      {"com.microsoft.QuickGelu", importQuickGelu, Op::Sigmoid, {1, "alpha"}},
      {"com.microsoft.SkipLayerNormalization",
       importSkipLayerNormalization,
       Op::LayerNorm,
       {5, "epsilon"}},
      {"com.microsoft.SkipSimplifiedLayerNormalization",
       importSkipSimplifiedLayerNormalization,
       Op::ReduceMean,
       {4, "epsilon"}},
      {"com.microsoft.TransposeMatMul", importFusedMatMul, Op::MatMul, {2, "alpha transA transB"}},
  };
}

} // namespace gradfuse::onnx
