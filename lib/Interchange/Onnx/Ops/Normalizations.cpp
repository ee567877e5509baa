#include "Common/Layers.h"
#include "Onnx/Model.h"
#include "Onnx/Ops/Families.h"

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

struct Moments {
  Moments(Expr x, IntsRef axes)
      : mean(reduceMean(x, axes, true)), centered(x - mean),
        variance(reduceMean(absolutePower(centered, 2), axes, true)) {}
  Expr mean, centered, variance;
};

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

Bindings importRMSNormalization(const NodeView &node) {
  const Expr x = widenHalf(node.input(0));
  const Expr scale = node.input(1);
  const Ints axes = axisRange(node.axis(x.rank(), -1), x.rank());
  const Expr meanSquare = reduceMean(absolutePower(x, 2), axes, true);
  return {cast(x * rsqrt(meanSquare + epsilonOf(node)), scale.dtype()) * scale};
}

/// Applies inputs 1 and 2 along axis 1.
Expr scaleAndShift(const NodeView &node, Expr x) {
  const auto along = [&](std::size_t index) {
    if (node.input(index).shape() != Shape{x.dim(1)})
      fail("input {} must be [{}], but is {}", index, x.dim(1),
           toString(node.input(index).shape()));
    return alongAxis(node.input(index), 1, x.rank());
  };
  const Expr scaled = x * along(1);
  return scaled + along(2);
}

Bindings importInstanceNormalization(const NodeView &node) {
  return {scaleAndShift(node, layerNorm(node.inputOfRankAtLeast(0, 3), 2, epsilonOf(node)))};
}

Bindings importGroupNormalization(const NodeView &node) {
  const Expr x = node.inputOfRankAtLeast(0, 2);
  const std::int64_t groups = requireSize("num_groups", node.integer("num_groups"));
  if (x.dim(1) % groups != 0)
    fail("{} channels do not divide into {} groups", x.dim(1), groups);
  const std::int64_t groupSize = elementCount(IntsRef(x.shape()).drop_front()) / groups;
  const Expr normalized = layerNorm(reshape(x, {x.dim(0), groups, groupSize}), 2, epsilonOf(node));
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
  const Moments moments(x, normalizeAxes(node.integers("axes", {0, 2, 3}), x.rank()));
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

} // namespace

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
  };
}

} // namespace gradfuse::onnx
