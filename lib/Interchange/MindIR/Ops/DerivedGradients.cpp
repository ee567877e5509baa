// The gradient ops of an exported training step that the IR has no op for. Each importer finds the
// forward op's arguments among its own, and differentiates that op.
#include "MindIR/Importers.h"
#include "MindIR/Ops/Derive.h"
#include "MindIR/Ops/Windows.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::mindir {
namespace {

/// "GeluExt" for "GeluGradExt".
std::string forwardName(const Call &call) {
  if (call.op() == "BinaryCrossEntropyWithLogitsBackward")
    return "BCEWithLogitsLoss";
  if (call.op() == "GluGrad")
    return "GLU";
  std::string name(call.op());
  for (const std::string_view word : {"Grad", "Backward"})
    if (const std::size_t at = name.find(word); at != std::string::npos)
      name.erase(at, word.size());
  return name;
}

/// None stands for an argument that the node lacks.
std::vector<Value> pickArguments(const Call &call, std::initializer_list<std::size_t> indices) {
  std::vector<Value> picked;
  for (const std::size_t index : indices)
    picked.push_back(call.has(index) ? call.argument(index) : Value());
  return picked;
}

Expr zerosOfShape(Expr dy, const Shape &shape) { return dy.builder().splat(dy.dtype(), shape, 0); }

/// The forward op's arguments, with dy put in at `At`.
template <std::size_t At, std::size_t Count = 1> Value importWithGradientAt(const Call &call) {
  const Expr dy = call.tensor(At);
  std::vector<Value> arguments = call.arguments();
  arguments.erase(arguments.begin() + At);
  return deriveOp(call, forwardName(call), arguments, Count, {dy});
}

/// (dy, x, target, reduction). The gradient has the shape that x and the target broadcast to.
Value importDistanceLossGrad(const Call &call) {
  const auto [x, target] = call.promoted(1, 2);
  std::vector<Value> arguments = pickArguments(call, {1, 2, 3});
  arguments[0] = broadcastTo(x, (x - target).shape());
  return deriveOp(call, forwardName(call), arguments, 1, {call.tensor(0)});
}

/// (x, dy, labels, weights, their sum, reduction, ignore_index).
Value importNllLossGrad(const Call &call) {
  return deriveOp(call, "NLLLoss", pickArguments(call, {0, 2, 3, 5, 6}), 1, {call.tensor(1)});
}

/// (x, h, c, weights), the three results, and their gradients.
Value importLstmGrad(const Call &call) {
  return deriveOp(call, "LSTM", pickArguments(call, {0, 1, 2, 3}), 4,
                  {call.tensor(7), call.tensor(8), call.tensor(9)});
}

/// (dy, x, weight, bias), then the settings. The bias has a gradient even if it is None.
Value importConvolutionGrad(const Call &call) {
  const Expr dy = call.tensorOfRank(0, 3);
  std::vector<Value> arguments = pickArguments(call, {1, 2, 3, 4, 5, 6, 7, 8, 9});
  arguments[2] = zerosOfShape(dy, {dy.dim(1)});
  return deriveOp(call, forwardName(call), arguments, 3, {dy});
}

/// (dy, x, scale, the running statistics, those of the batch, training, epsilon).
Value importBatchNormGradExt(const Call &call) {
  const Expr dy = call.tensorOfRank(0, 2), zeros = zerosOfShape(dy, {dy.dim(1)});
  const Expr scale = call.has(2) ? call.tensor(2) : zeros + 1;
  std::vector<Value> arguments{call.tensor(1), scale, zeros};
  // In training they are not needed, and must not be updated a second time.
  const bool isTraining = call.setting(7, "training").flag();
  for (const std::size_t index : {3, 4})
    arguments.emplace_back(call.has(index) && !isTraining ? call.tensor(index) : Expr());
  llvm::append_range(arguments, pickArguments(call, {7, SIZE_MAX, 8}));
  return deriveOp(call, "BatchNormExt", arguments, 3, {dy});
}

/// (dy, x, gamma).
Value importInstanceNormGrad(const Call &call) {
  const Expr gamma = call.tensor(2);
  return deriveOp(call, "InstanceNorm", {call.tensor(1), gamma, fullLike(gamma, 0)}, 3,
                  {call.tensor(0)});
}

/// (dy, ids, rows, padding_idx, scale_grad_by_freq).
Value importEmbeddingGrad(const Call &call) {
  const Expr dy = call.tensorOfRank(0, 1);
  const Expr table =
      zerosOfShape(dy, {requireSize("rows", call.setting(2, "rows").integer()), dy.dim(-1)});
  std::vector<Value> arguments = pickArguments(call, {1, SIZE_MAX, 3, SIZE_MAX, SIZE_MAX, 4});
  return derive(call.block(), {table}, {dy},
                [&](Block &inner, llvm::ArrayRef<Expr> standIns) {
                  arguments[1] = standIns.front();
                  return call.apply("Embedding", inner, arguments);
                })
      .front();
}

/// (the input's shape, dy), or dy alone.
Value importAvgPool3DGrad(const Call &call) {
  const Expr dy = call.tensor(call.has(1) ? 1 : 0);
  const Shape shape = call.setting(call.has(1) ? 0 : SIZE_MAX, "origin_input_shape").shape();
  return deriveOp(call, "AvgPool3D", {zerosOfShape(dy, shape)}, 1, {dy});
}

/// (x, dy, a mask that depends on the device), then the settings.
Value importMaskedPoolGrad(const Call &call) {
  return deriveOp(call, forwardName(call), pickArguments(call, {0, 3, 4, 5, 6, 7}), 1,
                  {call.tensor(1)});
}

/// (dy, x), then the settings after the size. In place of x there may be the last of its dims.
Value importResamplingGrad(const Call &call) {
  const Expr dy = call.tensorOfRank(0, 3);
  const bool isGiven = call.argument(1).isTensor() && call.tensor(1).rank() == dy.rank();
  const Shape given = isGiven ? call.tensor(1).shape() : call.setting(1, "size").shape();
  Shape shape = dy.shape();
  for (auto [size, own] : llvm::zip(llvm::reverse(shape), llvm::reverse(given)))
    size = own;
  const bool isUpsample = call.op().starts_with("Upsample");
  std::vector<Value> arguments =
      isUpsample ? pickArguments(call, {1, 2, 3, 4}) : pickArguments(call, {1, 1, 2, 3});
  arguments[0] = zerosOfShape(dy, shape);
  if (!isUpsample)
    arguments[1] = Value::tupleOfIntegers(IntsRef(dy.shape()).take_back(spatialRankOf(call)));
  return deriveOp(call, forwardName(call), arguments, 1, {dy});
}

/// (dy, paddings).
Value importPadGrad(const Call &call) {
  const Expr dy = call.tensor(0);
  const std::string op = forwardName(call);
  // Padding dy once more shows by how much each axis grows.
  const Expr grown = call.block().tensorOf(call.apply(op, call.block(), call.arguments()));
  Shape shape = dy.shape();
  for (std::int64_t axis = 0; axis < dy.rank(); ++axis)
    shape[axis] -= grown.dim(axis) - dy.dim(axis);
  return deriveOp(call, op, {zerosOfShape(dy, shape), call.argument(1)}, 1, {dy});
}

} // namespace

OpRows derivedGradientOps() {
  return {
      {"FastGeLUGrad FastGeluGrad GeluGradExt HardtanhGrad HShrinkGrad SoftShrinkGrad "
       "LeakyReLUGradExt LogSigmoidGrad MishGradExt SoftplusGradExt GluGrad SwigluGrad LogitGrad",
       importWithGradientAt<0>, Op::Mul},
      {"SliceGrad", importWithGradientAt<0>, Op::StridedSliceGrad},
      {"AsinGrad ACosGrad AtanGrad", importWithGradientAt<1>, Op::Mul},
      {"L2NormalizeGrad", importWithGradientAt<2>, Op::ReduceSum},
      {"GridSampler2DGrad GridSampler3DGrad", importWithGradientAt<0, 2>,
       Op::TensorScatterElements},
      {"PReLUGrad", importWithGradientAt<0, 2>, Op::Select},
      {"BinaryCrossEntropyWithLogitsBackward KLDivLossGrad KLDivGrad NLLLoss2dGrad "
       "MultiMarginLossGrad MultilabelMarginLossGrad CTCLossV2Grad",
       importWithGradientAt<0>, Op::Mul},
      {"BinaryCrossEntropyGrad SmoothL1LossGrad SoftMarginLossGrad", importWithGradientAt<2>,
       Op::Mul},
      {"MSELossGradExt L1LossBackwardExt", importDistanceLossGrad, Op::Mul},
      {"NLLLossGrad", importNllLossGrad, Op::TensorScatterElements},
      {"LSTMGrad", importLstmGrad, Op::MatMul},
      {"ConvolutionGrad ConvolutionStrGrad", importConvolutionGrad, Op::Conv2DBackpropFilter},
      {"BatchNormGradExt", importBatchNormGradExt, Op::BatchNormGrad},
      {"InstanceNormGrad", importInstanceNormGrad, Op::LayerNormGrad},
      {"EmbeddingDenseBackward", importEmbeddingGrad, Op::UnsortedSegmentSum},
      {"AvgPool2DGrad AvgPool3DGradExt LRNGrad", importWithGradientAt<0>, Op::AvgPoolGrad},
      {"AvgPool3DGrad", importAvgPool3DGrad, Op::AvgPool3DGrad},
      {"MaxPoolGradWithArgmax MaxPoolGradWithMask", importMaskedPoolGrad, Op::MaxPoolGrad},
      {"AdaptiveAvgPool2DGrad AdaptiveAvgPool3DGrad AdaptiveAvgPool2DGradExt "
       "AdaptiveAvgPool3DGradExt",
       importResamplingGrad, Op::BroadcastTo},
      {"ResizeBilinearGrad ResizeBicubicGrad ResizeLinear1DGrad ResizeNearestNeighborGrad "
       "ResizeNearestNeighborV2Grad UpsampleNearest1DGrad UpsampleNearest2DGrad "
       "UpsampleNearest3DGrad UpsampleLinear1DGrad UpsampleBilinear2DGrad UpsampleBicubic2DGrad "
       "UpsampleTrilinear3DGrad",
       importResamplingGrad, Op::UnsortedSegmentSum},
      {"MirrorPadGrad PadV3Grad", importPadGrad, Op::UnsortedSegmentSum},
      {"ReflectionPad1DGrad ReflectionPad2DGrad ReflectionPad3DGrad ReplicationPad1DGrad "
       "ReplicationPad2DGrad ReplicationPad3DGrad",
       importWithGradientAt<0>, Op::UnsortedSegmentSum},
  };
}

} // namespace gradfuse::mindir
