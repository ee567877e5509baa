// Attaches an optimizer: its state, the scalars that all weights share, and one op for each weight.
#include "Optimizer.h"

#include "gradfuse/IR/Math.h"
#include "gradfuse/IR/Optimizers.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>

#include <limits>
#include <map>

namespace gradfuse::training {

/// The defaults are PyTorch's, and for LAMB those of its paper.
static std::vector<Optimizer> optimizerRows() {
  using enum UpdateOperand;
  const std::vector adam{Beta1Power, Beta2Power, LearningRate, Beta1, Beta2, Epsilon, Gradient};
  return {
      {"sgd", "plain gradient descent", Op::ApplyGradientDescent, {}, {LearningRate, Gradient}},
      {"momentum",
       "with momentum",
       Op::ApplyMomentum,
       {"momentum"},
       {LearningRate, Gradient, Momentum}},
      {"adam", "Adam", Op::Adam, {"m", "v"}, adam},
      {.name = "adamw",
       .summary = "Adam with decoupled weight decay",
       .op = Op::AdamWeightDecay,
       .state = {"m", "v"},
       .operands = adam,
       .weightDecay = 0.01},
      {.name = "lamb",
       .summary = "LAMB",
       .op = Op::Lamb,
       .state = {"m", "v"},
       .operands = adam,
       .epsilon = 1e-6,
       .weightDecay = 0.01},
  };
}

llvm::ArrayRef<Optimizer> allOptimizers() {
  static const std::vector<Optimizer> rows = optimizerRows();
  return rows;
}

namespace {

const Optimizer &optimizerNamed(std::string_view name) {
  for (const Optimizer &optimizer : allOptimizers())
    if (optimizer.name == name)
      return optimizer;
  fail("unknown optimizer {}", quote(name));
}

class OptimizerBuilder {
public:
  OptimizerBuilder(Interface &interface, const OptimizerOptions &options,
                   const UpdateConditions &conditions)
      : interface_(interface), build_(interface.builder()), options_(options),
        conditions_(conditions), optimizer_(optimizerNamed(options.name)) {}

  void attach(llvm::ArrayRef<Update> updates) {
    const Literal rate =
        Literal::splat(DType::Float32, {}, options_.learningRate.value_or(optimizer_.learningRate));
    scalars_[UpdateOperand::LearningRate] =
        interface_.addParameter("lr", rate.type(), {.initial = rate});
    if (updates.empty())
      return;
    build_.location = {"optimizer"};
    if (llvm::any_of(updates, [](const Update &u) { return u.weight.dtype() == DType::Float64; }))
      dtype_ = DType::Float64;
    if (options_.clipNorm || options_.lossScale)
      makeScale(updates);
    if (conditions_.isDue)
      skipUnlessDue();
    makeScalars(updates.front().weight);

    const double decay = options_.weightDecay.value_or(optimizer_.weightDecay);
    for (const Update &update : updates) {
      Attrs attrs{{attr::skipOverflow, static_cast<bool>(proceeds_)}};
      if (decay != 0 && update.group.decays)
        attrs.set({attr::weightDecay, decay});
      build_.location = {build_.graph().name(update.weight)};
      Values operands = operandsFor(update);
      if (scale_)
        operands.push_back(scale_);
      build_.createAll({optimizer_.op, attrs}, operands);
    }
    build_.location = {};
  }

private:
  Expr globalNorm(llvm::ArrayRef<Update> updates) {
    Values squares;
    for (const Update &update : updates) {
      const Expr square = unary(Op::Square, cast(update.gradient, dtype_));
      squares.push_back(reduceSum(square, axisRange(0, square.rank()), false));
    }
    return sqrt(squares.size() == 1 ? build_(squares[0]) : build_.create(Op::AddN, squares));
  }

  /// The factor that undoes the loss scale and clips, as torch.nn.utils.clip_grad_norm_ does.
  void makeScale(llvm::ArrayRef<Update> updates) {
    const double lossScale = conditions_.gradientScale;
    const Expr norm = globalNorm(updates);
    scale_ = build_.scalar(dtype_, 1 / lossScale);
    if (options_.clipNorm)
      scale_ = minimum(*options_.clipNorm / (norm + 1e-6 * lossScale), scale_);
    if (options_.lossScale) {
      proceeds_ = unary(Op::IsFinite, conditions_.differsByRank
                                          ? unary(Op::AllReduce, unary(Op::TensorMove, norm))
                                          : norm);
      scale_ = where(proceeds_, scale_, 0);
      interface_.addOutput("overflow", logicalNot(proceeds_));
    }
  }

  /// An op skips its update where the scale is not above zero.
  void skipUnlessDue() {
    // Clipping gives such a scale if the norm is not finite. Only --loss-scale may hide that.
    if (scale_ && !proceeds_)
      scale_ = where(greater(scale_, 0), scale_, std::numeric_limits<float>::min());
    proceeds_ = proceeds_ ? logicalAnd(proceeds_, conditions_.isDue) : conditions_.isDue;
    scale_ = where(conditions_.isDue, scale_ ? scale_ : build_.scalar(dtype_, 1), 0);
  }

  bool reads(UpdateOperand operand) const {
    return llvm::is_contained(optimizer_.operands, operand);
  }

  /// Counts the updates, and returns the count with this one. All weights share it, and it is kept
  /// as state of the first. A count for each would cost a launch for each, since a kernel cannot
  /// safely overwrite what all its threads read.
  Expr countUpdate(Expr firstWeight) {
    const Expr before = addStateOf(interface_, firstWeight, "step", {dtype_, {}});
    const Expr step = before + 1;
    build_.create(Op::Assign, {before, proceeds_ ? where(proceeds_, step, before) : step});
    return step;
  }

  void makeScalars(Expr firstWeight) {
    using enum UpdateOperand;
    const Expr step = reads(Beta1Power) || reads(Beta2Power) ? countUpdate(firstWeight) : Expr();
    const auto makeSetting = [&](UpdateOperand operand, double value) {
      if (reads(operand))
        scalars_[operand] = build_.scalar(dtype_, value);
    };
    makeSetting(Momentum, options_.momentum.value_or(optimizer_.momentum));
    makeSetting(Beta1, options_.beta1.value_or(optimizer_.beta1));
    makeSetting(Beta2, options_.beta2.value_or(optimizer_.beta2));
    makeSetting(Epsilon, options_.epsilon.value_or(optimizer_.epsilon));
    if (reads(Beta1Power))
      scalars_[Beta1Power] = pow(scalars_.at(Beta1), step);
    if (reads(Beta2Power))
      scalars_[Beta2Power] = pow(scalars_.at(Beta2), step);
  }

  Expr rateOf(const ParameterGroup &group) {
    const Expr rate = scalars_.at(UpdateOperand::LearningRate);
    if (group.rateScale == 1)
      return rate;
    Expr &scaled = scaledRates_[group.rateScale];
    if (!scaled)
      scaled = cast(rate, dtype_) * group.rateScale;
    return scaled;
  }

  Values operandsFor(const Update &update) {
    const Expr weight = update.weight;
    const Type stateType{widenHalf(weight.dtype()), weight.shape()};
    Values operands{weight};
    for (const std::string_view name : optimizer_.state)
      operands.push_back(addStateOf(interface_, weight, name, stateType));
    for (const UpdateOperand operand : optimizer_.operands)
      operands.push_back(operand == UpdateOperand::Gradient       ? update.gradient
                         : operand == UpdateOperand::LearningRate ? rateOf(update.group)
                                                                  : scalars_.at(operand));
    return operands;
  }

  Interface &interface_;
  Builder &build_;
  const OptimizerOptions &options_;
  const UpdateConditions &conditions_;
  const Optimizer &optimizer_;
  /// The type of the scalars that all weights share.
  DType dtype_ = DType::Float32;
  std::map<UpdateOperand, Expr> scalars_;
  /// The learning rate times each factor of --lr-scale.
  std::map<double, Expr> scaledRates_;
  /// The factor of every gradient, and whether the step updates. Null unless a flag asks.
  Expr scale_, proceeds_;
};

} // namespace

Expr addStateOf(Interface &interface, Expr weight, std::string_view name, const Type &type) {
  const Graph &graph = interface.builder().graph();
  const auto stateOf = [&](const std::string &owner) {
    return fmt::format("{}.optim.{}", owner, name);
  };
  Parameter state{.role = Role::State};
  for (const OtherName &other : graph.parameterOf(weight)->otherNames)
    if (other.kind != OtherName::Kind::Tied)
      state.otherNames.push_back({other.kind, stateOf(other.name)});
  return interface.addParameter(stateOf(graph.name(weight).str()), type, state);
}

void attachOptimizer(Interface &interface, llvm::ArrayRef<Update> updates,
                     const OptimizerOptions &options, const UpdateConditions &conditions) {
  OptimizerBuilder(interface, options, conditions).attach(updates);
}

} // namespace gradfuse::training
