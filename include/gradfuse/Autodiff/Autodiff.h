// The bprop stage: from a forward graph to a training step.
#pragma once

#include "gradfuse/IR/Pass.h"

namespace gradfuse {

enum class GradSet : std::uint8_t { None, Weights, Inputs, All };
enum class LossKind : std::uint8_t {
  None,
  SoftmaxCrossEntropy,
  MeanSquaredError,
  BinaryCrossEntropy
};
enum class OptimizerKind : std::uint8_t { None, Sgd, Momentum, Adam, AdamW, Lamb };

struct NewHead {
  std::string tensor;
  std::int64_t classes = 0;
};

/// What is unset takes the optimizer's own default.
struct OptimizerOptions {
  OptimizerKind kind = OptimizerKind::None;
  std::optional<double> learningRate, momentum, beta1, beta2, epsilon, weightDecay;
  std::optional<double> clipNorm, lossScale;
};

struct AutodiffOptions {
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

  bool lazyInference = true;
  bool cacheRules = true;
  bool dumpRules = false;
};

struct AutodiffReport {
  /// The names of the chosen variables, and their elements together.
  std::vector<std::string> variables;
  std::int64_t variableElements = 0;
  /// Under softmax-ce. The loss does not check that each label is below this, or -100: `run` does.
  std::optional<std::int64_t> labelClasses;
  std::int64_t rulesExpanded = 0, cacheHits = 0, nodesInferred = 0;
  /// Under dumpRules: a file name that is safe to use, and that rule's expansion as text IR.
  std::vector<std::pair<std::string, std::string>> ruleDumps;
};

using AutodiffContext = PassContext<AutodiffOptions, AutodiffReport>;

llvm::ArrayRef<Pass<AutodiffContext>> bpropPasses();

enum class GradientSupport : std::uint8_t { Rule, NoGradient, NoRuleYet };
GradientSupport gradientSupport(Op op);

} // namespace gradfuse
