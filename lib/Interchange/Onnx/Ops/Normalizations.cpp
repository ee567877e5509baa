#include "Common/Normalizations.h"
#include "Onnx/Model.h"
#include "Onnx/Ops/Layers.h"

namespace gradfuse::onnx {
namespace {

double epsilonOf(const NodeView &node) { return node.real("epsilon", 1e-5); }

Bindings importBatchNormalization(const NodeView &node) {
  const Expr input = node.inputOfRankAtLeast(0, 1);
  // Without `spatial`, of opset 7, each position has statistics of its own.
  const Expr x = input.rank() == 1 || !node.flag("spatial", true) ? flattenFrom(input, 1) : input;
  const DType statisticsType = widenHalf(x.dtype());
  Exprs operands{x};
  for (std::size_t index = 1; index <= 4; ++index)
    operands.push_back(cast(flattenFrom(node.input(index), 0), statisticsType));

  const bool saysTraining = node.opset() < 14 ? node.wants(1) : node.flag("training_mode");
  const bool isTraining = saysTraining || node.facts().usesBatchStatistics;
  const double momentum = node.facts().momentum.value_or(1 - node.real("momentum", 0.9));
  Attrs attrs{{attr::epsilon, epsilonOf(node)}, {attr::isTraining, isTraining}};
  // An exporter may leave the momentum out where inference does not need it.
  if (isTraining || node.facts().momentum || node.hasAttribute("momentum"))
    attrs.set({attr::momentum, momentum});
  const Exprs results = node.builder().createAll({Op::BatchNorm, attrs}, idsOf(operands));
  const Expr y = reshape(results[0], input.shape());
  if (!isTraining)
    return {y};

  const auto running = [&](std::size_t index, Expr batch) {
    const Expr updated = operands[index] * (1 - momentum) + batch * momentum;
    return cast(reshape(updated, node.input(index).shape()), node.input(index).dtype());
  };
  return {y, running(3, results[1]), running(4, results[2]), results[1], results[2]};
}

Bindings importLayerNormalization(const NodeView &node) {
  const Expr x = node.input(0);
  const std::int64_t axis = node.axis(x.rank(), -1);
  const Expr scale = node.input(1);
  const Expr bias = node.optionalInput(2);
  Expr y;
  if (std::max(scale.rank(), bias ? bias.rank() : 0) <= x.rank() - axis) {
    y = layerNorm(x, axis, epsilonOf(node), scale, bias);
  } else {
    y = layerNorm(x, axis, epsilonOf(node)) * scale;
    y = bias ? y + bias : y;
  }
  if (!node.wants(1) && !node.wants(2))
    return {y};
  const Moments moments(cast(x, node.dtype("stash_type", DType::Float32)),
                        axisRange(axis, x.rank()));
  return {y, moments.mean, rsqrt(moments.variance + epsilonOf(node))};
}

/// onnxruntime has it as SimplifiedLayerNormalization, with a second output.
Bindings importRMSNormalization(const NodeView &node) {
  const Expr x = node.input(0), scale = node.input(1);
  const auto [normalized, factor] = rmsNormalized(x, node.axis(x.rank(), -1), epsilonOf(node));
  return {cast(normalized, scale.dtype()) * scale, factor};
}

/// Applies inputs 1 and 2 along axis 1.
Expr scaleAndShift(const NodeView &node, Expr x) {
  for (const std::size_t index : {1, 2})
    if (node.input(index).shape() != Shape{x.dim(1)})
      fail("input {} must be [{}], but is {}", index, x.dim(1),
           toString(node.input(index).shape()));
  return scaleAndShiftChannels(x, node.input(1), node.input(2));
}

Bindings importInstanceNormalization(const NodeView &node) {
  return {scaleAndShift(node, layerNorm(node.inputOfRankAtLeast(0, 3), 2, epsilonOf(node)))};
}

Bindings importGroupNormalization(const NodeView &node) {
  const Expr x = node.inputOfRankAtLeast(0, 2);
  const std::int64_t groups = requireSize("num_groups", node.integer("num_groups"));
  if (x.dim(1) % groups != 0)
    fail("{} channels do not divide into {} groups", x.dim(1), groups);
  const Expr normalized = layerNorm(inGroups(x, groups), 2, epsilonOf(node));
  // Opset 18 has a scale for each group, and later ones for each channel.
  if (node.input(1).shape() == Shape{groups})
    return {reshape(scaleAndShift(node, normalized), x.shape())};
  return {scaleAndShift(node, reshape(normalized, x.shape()))};
}

Bindings importLpNormalization(const NodeView &node) {
  const Expr x = widenHalf(node.input(0));
  const Expr length =
      norm(x, requireSize("p", node.integer("p", 2)), {node.axis(x.rank(), -1)}, true);
  return {cast(x / where(equal(length, 0), 1, length), node.input(0).dtype())};
}

Bindings importMeanVarianceNormalization(const NodeView &node) {
  const Expr x = widenHalf(node.input(0));
  // As for the reductions that define it, an empty list means all axes.
  const Ints axes =
      node.hasAttribute("axes") ? node.integers("axes", axisRange(0, x.rank())) : Ints{0, 2, 3};
  const Moments moments(x, normalizeAxes(axes, x.rank()));
  const Expr deviation = root(moments.variance, 2) + node.real("epsilon", 1e-9);
  return {cast(moments.centered / deviation, node.input(0).dtype())};
}

Bindings importLRN(const NodeView &node) {
  const Expr x = widenHalf(node.inputOfRankAtLeast(0, 2));
  const std::int64_t size = listSize(requireSize("size", node.integer("size")));
  const std::int64_t channels = x.dim(1);
  Ints pads(2 * x.rank(), 0);
  pads[1] = std::min((size - 1) / 2, channels);
  pads[x.rank() + 1] = std::min(size / 2, channels);
  const Expr squares = pad(absolutePower(x, 2), pads);
  Values neighbours;
  for (std::int64_t first = 0; first + channels <= squares.dim(1); ++first)
    neighbours.push_back(slice(squares, 1, first, first + channels));
  const Expr sum = node.builder().create(Op::AddN, neighbours);
  const Expr base = sum * (node.real("alpha", 1e-4) / size) + node.real("bias", 1);
  return {cast(x * pow(base, -node.real("beta", 0.75)), node.input(0).dtype())};
}

/// One number for all features, or one for each.
Expr featureSetting(const NodeView &node, std::string_view name, double otherwise) {
  std::vector<double> values = node.reals(name);
  if (values.size() <= 1)
    return node.builder().scalar(DType::Float32, values.empty() ? otherwise : values[0]);
  const Expr x = node.inputOfRankAtLeast(0, 1);
  const std::int64_t axis = x.rank() > 1 ? 1 : 0;
  // Beyond two axes, implementations disagree on which one holds the features.
  if (x.rank() > 2 || x.dim(axis) != std::ssize(values))
    fail("{} has {} entries, which needs an input of [N,{1}] or [{1}]", name, values.size());
  return node.builder().constant(Literal::ofDoubles(DType::Float32, {x.dim(axis)}, values));
}

Bindings importScaler(const NodeView &node) {
  const Expr x = cast(node.input(0),
                      node.input(0).dtype() == DType::Float64 ? DType::Float64 : DType::Float32);
  const Expr centered = x - cast(featureSetting(node, "offset", 0), x.dtype());
  return {cast(centered * cast(featureSetting(node, "scale", 1), x.dtype()), DType::Float32)};
}

/// MAX divides by the largest value, not by the largest magnitude.
Bindings importNormalizer(const NodeView &node) {
  const Expr x = cast(node.inputOfRankAtLeast(0, 1), DType::Float32);
  if (x.rank() > 2)
    fail("the input must be [N,C] or [C]");
  const std::string_view kind = node.choice("norm", {"MAX", "L1", "L2"});
  const Expr divisor = kind == "MAX" ? reduce(Op::ReduceMax, x, {-1}, true)
                                     : norm(x, kind == "L1" ? 1 : 2, {-1}, true);
  return {x / where(equal(divisor, 0), 1, divisor)};
}

} // namespace

std::pair<Expr, Expr> rmsNormalized(Expr x, std::int64_t axis, double epsilon) {
  const Expr wide = widenHalf(x);
  const Expr factor = inverseRootMeanSquare(wide, axis, epsilon);
  return {wide * factor, factor};
}

OpRows normalizationOps() {
  return {
      {"BatchNormalization", importBatchNormalization, Op::BatchNorm},
      {"GroupNormalization", importGroupNormalization, Op::LayerNorm},
      {"InstanceNormalization", importInstanceNormalization, Op::LayerNorm},
      {"LRN", importLRN, Op::Pow},
      {"LayerNormalization", importLayerNormalization, Op::LayerNorm},
      {"LpNormalization", importLpNormalization, Op::ReduceSum},
      {"MeanVarianceNormalization", importMeanVarianceNormalization, Op::ReduceMean},
      {"RMSNormalization", importRMSNormalization, Op::ReduceMean},
      {"SimplifiedLayerNormalization",
       importRMSNormalization,
       Op::ReduceMean,
       {2, "axis epsilon stash_type"}},
      {"ai.onnx.ml.Normalizer", importNormalizer, Op::RealDiv, {1, "norm"}},
      {"ai.onnx.ml.Scaler", importScaler, Op::Mul, {1, "offset scale"}},
  };
}

} // namespace gradfuse::onnx
