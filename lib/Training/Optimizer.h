// The optimizers that --optimizer offers. Optimizer.cpp has a row for each.
#pragma once

#include "Names.h"
#include "gradfuse/Training/Options.h"

namespace gradfuse::training {

/// What an optimizer's op may read after the weight and its state.
enum class UpdateOperand : std::uint8_t {
  Gradient,
  LearningRate,
  Momentum,
  Beta1,
  Beta2,
  /// A beta raised to the number of updates so far, this one included.
  Beta1Power,
  Beta2Power,
  Epsilon
};

struct Optimizer {
  std::string_view name, summary;
  Op op;
  /// For each weight W, the optimizer keeps a tensor `W.optim.NAME` of W's shape for each of these.
  std::vector<std::string_view> state;
  /// In the op's order. They also decide which flags apply: --momentum needs Momentum, and so on.
  std::vector<UpdateOperand> operands;
  /// The defaults of the flags of these names.
  double learningRate = 1e-3, momentum = 0.9, beta1 = 0.9, beta2 = 0.999, epsilon = 1e-8;
  double weightDecay = 0;
};

llvm::ArrayRef<Optimizer> allOptimizers();

/// How the update of one weight differs from what the optimizer's flags say.
struct ParameterGroup {
  bool decays = true;
  double rateScale = 1;
};

struct Update {
  Expr weight;
  Expr gradient;
  ParameterGroup group;
};

/// What holds for all updates of a step.
struct UpdateConditions {
  /// The gradients are still multiplied by this.
  double gradientScale = 1;
  /// Unless this is null, the step changes nothing where it is false.
  Expr isDue{};
  /// Whether the ranks may still have different gradients, as within a cycle of --accumulate.
  bool differsByRank = false;
};

/// Adds the state `WEIGHT.optim.NAME`, which checkpoints also find by the weight's other names.
Expr addStateOf(Interface &interface, Expr weight, std::string_view name, const Type &type);

/// Adds the input `lr`, the optimizer's state, and an op that updates each weight.
void attachOptimizer(Interface &interface, llvm::ArrayRef<Update> updates,
                     const OptimizerOptions &options, const UpdateConditions &conditions);

} // namespace gradfuse::training
