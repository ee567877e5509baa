// What a user may ask of the bprop stage.
#pragma once

#include "gradfuse/Autodiff/Autodiff.h"

namespace gradfuse {

enum class GradSet : std::uint8_t { None, Weights, Inputs, All };
enum class LossKind : std::uint8_t {
  None,
  SoftmaxCrossEntropy,
  MeanSquaredError,
  BinaryCrossEntropy
};

struct NewHead {
  std::string tensor;
  std::int64_t classes = 0;
};

struct OptimizerOptions {
  /// As --optimizer spells it, or empty for a step that updates no weight.
  std::string name;
  /// A setting that is unset takes the optimizer's own default.
  std::optional<double> learningRate, momentum, beta1, beta2, epsilon, weightDecay;
  std::optional<double> clipNorm, lossScale;
};

struct TrainingOptions {
  /// Unset means Weights, or None for a graph that is a kernel or already holds an optimizer.
  std::optional<GradSet> grad;
  /// Globs, or "@N" for the input at position N.
  std::vector<std::string> wrt, freeze;

  LossKind loss = LossKind::None;
  std::optional<std::string> lossOn;
  std::optional<std::int64_t> classAxis;
  OptimizerOptions optimizer;

  std::optional<NewHead> newHead;
  bool trainMode = false;
  std::int64_t seed = 0;

  AutodiffOptions autodiff;

  bool hasOptimizer() const { return !optimizer.name.empty(); }
  /// Whether the user asked for something that only the bprop stage can do.
  bool needsBpropStage() const {
    return grad.value_or(GradSet::None) != GradSet::None || !wrt.empty() || !freeze.empty() ||
           loss != LossKind::None || hasOptimizer() || newHead || trainMode;
  }
};

} // namespace gradfuse
