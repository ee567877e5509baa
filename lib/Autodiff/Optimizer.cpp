// Attaches an optimizer: its state, the scalars that all weights share, and one op for each weight.
#include "TrainingStep.h"

#include "gradfuse/IR/Math.h"
#include "gradfuse/IR/Optimizers.h"
#include "gradfuse/Support/Error.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::autodiff {
namespace {

/// An optimizer's op, and its defaults: PyTorch's, and for LAMB its paper's.
struct Method {
  Op op;
  double weightDecay = 0, epsilon = 1e-8;
  double learningRate = 1e-3, momentum = 0.9, beta1 = 0.9, beta2 = 0.999;
};

Method methodOf(OptimizerKind kind) {
  switch (kind) {
  case OptimizerKind::Sgd:
    return {Op::ApplyGradientDescent};
  case OptimizerKind::Momentum:
    return {Op::ApplyMomentum};
  case OptimizerKind::Adam:
    return {Op::Adam};
  case OptimizerKind::AdamW:
    return {.op = Op::AdamWeightDecay, .weightDecay = 0.01};
  case OptimizerKind::Lamb:
    return {.op = Op::Lamb, .weightDecay = 0.01, .epsilon = 1e-6};
  case OptimizerKind::None:
    break;
  }
  failInternal("there is no optimizer to attach");
}

class OptimizerBuilder {
public:
  OptimizerBuilder(Interface &interface, const OptimizerOptions &options)
      : interface_(interface), build_(interface.builder()), options_(options),
        method_(methodOf(options.kind)) {}

  void attach(llvm::ArrayRef<Update> updates) {
    const Literal rate =
        Literal::splat(DType::Float32, {}, options_.learningRate.value_or(method_.learningRate));
    rate_ = interface_.addParameter("lr", rate.type(), {.initial = rate});
    if (updates.empty())
      return;
    build_.location = {"optimizer"};
    if (llvm::any_of(updates, [](const Update &u) { return u.weight.dtype() == DType::Float64; }))
      dtype_ = DType::Float64;
    if (options_.clipNorm || options_.lossScale)
      makeScale(updates);
    if (method_.op == Op::ApplyMomentum)
      scalars_ = {build_.scalar(dtype_, options_.momentum.value_or(method_.momentum))};
    else if (method_.op != Op::ApplyGradientDescent)
      makeAdamScalars(updates.front().weight);

    Attrs attrs{{attr::skipOverflow, options_.lossScale.has_value()}};
    if (const double decay = options_.weightDecay.value_or(method_.weightDecay); decay != 0)
      attrs.set({attr::weightDecay, decay});
    for (const Update &update : updates) {
      build_.location = {build_.graph().name(update.weight)};
      Values operands = operandsFor(update);
      if (scale_)
        operands.push_back(scale_);
      build_.createAll({method_.op, attrs}, operands);
    }
    build_.location = {};
  }

private:
  Expr addState(Expr weight, std::string_view name, const Type &type) {
    return interface_.addParameter(
        fmt::format("{}.optim.{}", build_.graph().name(weight).str(), name), type,
        {.role = Role::State});
  }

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
    const double lossScale = options_.lossScale.value_or(1);
    const Expr norm = globalNorm(updates);
    scale_ = build_.scalar(dtype_, 1 / lossScale);
    if (options_.clipNorm)
      scale_ = minimum(*options_.clipNorm / (norm + 1e-6 * lossScale), scale_);
    if (options_.lossScale) {
      finite_ = unary(Op::IsFinite, norm);
      scale_ = where(finite_, scale_, 0);
      interface_.addOutput("overflow", logicalNot(finite_));
    }
  }

  /// All weights share one count of the updates, which is state of the first. A count for each
  /// would cost a launch for each, since a kernel cannot safely overwrite what all its threads
  /// read.
  void makeAdamScalars(Expr firstWeight) {
    const Expr before = addState(firstWeight, "step", {dtype_, {}});
    const Expr step = before + 1;
    build_.create(Op::Assign, {before, finite_ ? where(finite_, step, before) : step});
    const Expr beta1 = build_.scalar(dtype_, options_.beta1.value_or(method_.beta1));
    const Expr beta2 = build_.scalar(dtype_, options_.beta2.value_or(method_.beta2));
    const Expr epsilon = build_.scalar(dtype_, options_.epsilon.value_or(method_.epsilon));
    scalars_ = {pow(beta1, step), pow(beta2, step), rate_, beta1, beta2, epsilon};
  }

  Values operandsFor(const Update &update) {
    const Expr weight = update.weight;
    const Type state{isHalf(weight.dtype()) ? DType::Float32 : weight.dtype(), weight.shape()};
    if (method_.op == Op::ApplyGradientDescent)
      return {weight, rate_, update.gradient};
    if (method_.op == Op::ApplyMomentum)
      return {weight, addState(weight, "momentum", state), rate_, update.gradient, scalars_[0]};
    Values operands{weight, addState(weight, "m", state), addState(weight, "v", state)};
    llvm::append_range(operands, scalars_);
    operands.push_back(update.gradient);
    return operands;
  }

  Interface &interface_;
  Builder &build_;
  const OptimizerOptions &options_;
  Method method_;
  /// Of the shared scalars.
  DType dtype_ = DType::Float32;
  Expr rate_, scale_, finite_;
  Values scalars_;
};

} // namespace

void attachOptimizer(Interface &interface, llvm::ArrayRef<Update> updates,
                     const OptimizerOptions &options) {
  OptimizerBuilder(interface, options).attach(updates);
}

} // namespace gradfuse::autodiff
