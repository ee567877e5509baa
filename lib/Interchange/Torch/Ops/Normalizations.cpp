// Normalizations, and the updates of their running statistics.
#include "Torch/Importers.h"

#include "Common/Normalizations.h"
#include "Torch/Interpreter.h"

namespace gradfuse::torch {
namespace {

/// BatchNorm may write over a weight, or over what another BatchNorm has written there.
bool canOverwrite(const Call &call, Expr value) {
  const ImportContext &context = call.interpreter().context();
  const Graph &graph = call.builder().graph();
  const Parameter *parameter = graph.parameterOf(value);
  const Node *writer = graph.producer(value, Op::BatchNorm);
  return &graph == context.mainGraph && !context.overwritten.contains(value) &&
         (parameter ? parameter->role == Role::Weight && !parameter->trainable
                    : writer && graph.resultIndex(value) >= 3);
}

struct Normalized {
  Expr y, mean, inverseDeviation, runningMean{}, runningVariance{};
};

/// `copies` is more than 1 where x has each channel that many times, one for each image.
Normalized batchNorm(const Call &call, Expr x, bool isTraining, std::int64_t copies) {
  Builder &build = call.builder();
  const DType dtype = widenHalf(x.dtype());
  const auto perChannel = [&](Key key, double neutral) {
    const Expr given = call.operand(key, dtype);
    if (!given)
      return build.splat(dtype, {x.dim(1)}, neutral);
    return copies == 1 ? given : build.create(Op::Tile, {given}, {{attr::multiples, {copies}}});
  };
  const Exprs operands{x, perChannel("weight", 1), perChannel("bias", 0),
                       perChannel("running_mean", 0), perChannel("running_var", 1)};
  const double epsilon = call.real("eps"), momentum = call.real("momentum");
  const bool updates = isTraining && call.has("running_mean") && call.has("running_var");
  const bool isInPlace = updates && operands[3].id() != operands[4].id() &&
                         canOverwrite(call, operands[3]) && canOverwrite(call, operands[4]);
  const Attrs attrs{{attr::epsilon, epsilon},
                    {attr::momentum, momentum},
                    {attr::isTraining, isTraining},
                    {attr::updateStatistics, isInPlace}};
  const Exprs results = build.createAll({Op::BatchNorm, attrs}, idsOf(operands));
  if (!isTraining)
    return {results[0], {}, {}};
  Normalized normalized{results[0], results[1], rsqrt(results[2] + epsilon)};
  if (isInPlace) {
    for (const std::size_t index : {3, 4})
      call.interpreter().context().overwritten[operands[index]] = results[index];
    normalized.runningMean = results[3];
    normalized.runningVariance = results[4];
  } else if (updates) {
    const double count = static_cast<double>(x.type().elements()) / static_cast<double>(x.dim(1));
    const auto blend = [&](Key key, Expr batch) {
      const Expr mean = reduceMean(reshape(batch, {copies, x.dim(1) / copies}), {0}, false);
      return cast(detached(call.operand(key, dtype) * (1 - momentum) + mean * momentum),
                  call.tensor(key).dtype());
    };
    normalized.runningMean = blend("running_mean", results[1]);
    normalized.runningVariance =
        blend("running_var", results[2] * (count / std::max(count - 1, 1.0)));
  }
  return normalized;
}

void storeStatistics(const Call &call, const Normalized &normalized) {
  if (!normalized.runningMean)
    return;
  call.reference("running_mean")->write(normalized.runningMean, true);
  call.reference("running_var")->write(normalized.runningVariance, true);
}

Results importBatchNorm(const Call &call) {
  const bool isTraining = call.flag("training", call.op().starts_with("_batch_norm_with_update"));
  const Normalized normalized = batchNorm(call, call.inResultType(0), isTraining, 1);
  Results results{normalized.y, normalized.mean, normalized.inverseDeviation};
  if (!call.op().ends_with("functional")) {
    storeStatistics(call, normalized);
    return results;
  }
  results.resize(std::max<std::size_t>(call.resultCount(), 5) - 2);
  results.append({isTraining ? normalized.runningMean : call.tensor("running_mean"),
                  isTraining ? normalized.runningVariance : call.tensor("running_var")});
  return results;
}

Expr groupNorm(Expr x, std::int64_t groups, double epsilon, Expr weight, Expr bias) {
  return scaleAndShiftChannels(reshape(layerNorm(inGroups(x, groups), 2, epsilon), x.shape()),
                               weight, bias);
}

Results importInstanceNorm(const Call &call) {
  const Expr x = call.inResultType(0);
  const bool isTraining = call.flag("use_input_stats");
  const std::int64_t images = requireSize("the batch", x.dim(0)),
                     channels = requireSize("the channels", x.dim(1));
  if (!call.has("running_mean")) {
    call.ignore({"momentum"});
    return groupNorm(x, channels, call.real("eps"), call.inResultType("weight"),
                     call.inResultType("bias"));
  }
  const Expr merged =
      isTraining ? reshape(x, {1, images * channels, x.type().elements() / images / channels}) : x;
  const Normalized normalized = batchNorm(call, merged, isTraining, isTraining ? images : 1);
  storeStatistics(call, normalized);
  return reshape(normalized.y, x.shape());
}

/// The mean and the inverse deviation over the axes from `axis` on, which the native ops give too.
Exprs savedStatistics(Expr x, std::int64_t axis, double epsilon) {
  const auto [mean, variance] = statisticsOf(layerNorm(x, axis, epsilon));
  return {mean, rsqrt(variance + epsilon)};
}

std::int64_t firstNormalizedAxis(const Call &call, Expr x) {
  return normalizeAxis(-std::ssize(call.integers("normalized_shape")), x.rank());
}

Results importLayerNorm(const Call &call) {
  const Expr x = call.inResultType(0);
  const std::int64_t axis = firstNormalizedAxis(call, x);
  const double epsilon = call.real("eps", 1e-5);
  Results results =
      layerNorm(x, axis, epsilon, call.inResultType("weight"), call.inResultType("bias"));
  results.append(savedStatistics(x, axis, epsilon));
  return results;
}

Results importGroupNorm(const Call &call) {
  call.ignore({"N", "C", "HxW"});
  const Expr x = call.inResultType(0);
  const std::int64_t groups =
      requireSize("the groups", call.integer(call.has("group") ? "group" : "num_groups"));
  const double epsilon = call.real("eps", 1e-5);
  Results results =
      groupNorm(x, groups, epsilon, call.inResultType("weight"), call.inResultType("bias"));
  results.append(savedStatistics(inGroups(x, groups), 2, epsilon));
  return results;
}

Results importRmsNorm(const Call &call) {
  const Expr x = call.input(), weight = call.inWorkingType("weight");
  const double epsilon = call.real("eps", x.dtype() == DType::Float64 ? 0x1p-52 : 0x1p-23);
  const Expr scale = inverseRootMeanSquare(x, firstNormalizedAxis(call, x), epsilon);
  return {weight ? x * scale * weight : x * scale, scale};
}

/// An axis of -1 means the norm of the whole tensor.
Results importWeightNorm(const Call &call) {
  const Expr direction = call.input(0);
  Ints axes = axisRange(0, direction.rank());
  if (const std::int64_t kept = call.integer("dim", 0); kept != -1)
    axes.erase(axes.begin() + normalizeAxis(kept, direction.rank()));
  const Expr length = norm(direction, 2, axes, true);
  return {direction * (call.input(1) / length), length};
}

} // namespace

OpRows normalizationOps() {
  return {
      {"batch_norm native_batch_norm _native_batch_norm_legit _native_batch_norm_legit_functional "
       "_native_batch_norm_legit_no_training _batch_norm_no_update _batch_norm_with_update "
       "_batch_norm_with_update_functional",
       importBatchNorm, Op::BatchNorm},
      {"instance_norm", importInstanceNorm, Op::LayerNorm},
      {"layer_norm native_layer_norm", importLayerNorm, Op::LayerNorm},
      {"group_norm native_group_norm", importGroupNorm, Op::LayerNorm},
      {"rms_norm _fused_rms_norm", importRmsNorm, Op::ReduceMean},
      {"_weight_norm _weight_norm_interface", importWeightNorm, Op::ReduceSum},
  };
}

} // namespace gradfuse::torch
