// Checks the flags of the bprop stage against each other.
#include "TrainingStep.h"

#include "gradfuse/IR/Analysis.h"
#include "gradfuse/Support/Error.h"

#include <llvm/ADT/STLExtras.h>

#include <limits>

namespace gradfuse::autodiff {
namespace {

struct Range {
  bool (*holds)(double value);
  std::string_view description;
};

// The step computes in float32, so that is where a value must be in range.
constexpr double largestFloat = std::numeric_limits<float>::max();
constexpr double smallestFloat = std::numeric_limits<float>::min();
constexpr double belowOne = 1 - std::numeric_limits<float>::epsilon() / 2.0;
constexpr Range notNegative{[](double value) { return value >= 0 && value <= largestFloat; },
                            "a finite number, zero or more"};
constexpr Range positive{
    [](double value) { return value >= smallestFloat && value <= largestFloat; },
    "a finite number above zero"};
constexpr Range fraction{[](double value) { return value >= 0 && value <= belowOne; },
                         "at least 0 and below 1"};

void checkNumber(std::string_view flag, std::optional<double> value, Range range, bool applies,
                 std::string_view needs) {
  if (value && !applies)
    fail("{} applies only with {}", flag, needs);
  if (value && !range.holds(*value))
    fail("{} must be {}, but is {}", flag, range.description, *value);
}

void checkOptimizer(const OptimizerOptions &options, GradSet set) {
  using Kind = OptimizerKind;
  const bool any = options.kind != Kind::None;
  const bool adaptive =
      options.kind == Kind::Adam || options.kind == Kind::AdamW || options.kind == Kind::Lamb;
  constexpr std::string_view adaptiveKinds = "--optimizer=adam, adamw or lamb";
  checkNumber("--lr", options.learningRate, notNegative, any, "--optimizer");
  checkNumber("--weight-decay", options.weightDecay, notNegative, any, "--optimizer");
  checkNumber("--clip-norm", options.clipNorm, positive, any, "--optimizer");
  checkNumber("--momentum", options.momentum, notNegative, options.kind == Kind::Momentum,
              "--optimizer=momentum");
  checkNumber("--beta1", options.beta1, fraction, adaptive, adaptiveKinds);
  checkNumber("--beta2", options.beta2, fraction, adaptive, adaptiveKinds);
  checkNumber("--epsilon", options.epsilon, notNegative, adaptive, adaptiveKinds);
  checkNumber("--loss-scale", options.lossScale, positive, set != GradSet::None,
              "gradients, and --grad is none");
}

/// Whether the node only keeps a count or a statistic. What an earlier write gave is judged there.
bool updatesBuffer(const Graph &graph, const Node &node) {
  if (node.op != Op::Assign)
    return node.op == Op::BatchNorm;
  const ValueId target = node.operands[0];
  const Parameter *parameter = graph.parameterOf(target);
  return parameter ? parameter->role != Role::Input && !parameter->trainable
                   : graph.producer(target, Op::Assign) != nullptr;
}

} // namespace

bool holdsOptimizer(const Graph &graph) {
  return llvm::any_of(graph.nodes(), [&](const Node &node) {
    return hasEffect(node) && !updatesBuffer(graph, node);
  });
}

GradSet checkOptions(const Graph &graph, const AutodiffOptions &options) {
  const bool trains = holdsOptimizer(graph);
  const bool isKernel = holdsOp(graph, Op::Fused);
  // A graph that assigns is taken for a finished step, unless the flags say otherwise.
  const bool assigns =
      options.optimizer.kind == OptimizerKind::None &&
      llvm::any_of(graph.nodes(), [](const Node &node) { return node.op == Op::Assign; });
  const GradSet set = options.grad.value_or(
      (trains || isKernel || assigns) && options.wrt.empty() ? GradSet::None : GradSet::Weights);

  if (options.optimizer.kind != OptimizerKind::None) {
    if (trains)
      fail("--optimizer cannot apply: the graph already updates its weights");
    if (set == GradSet::None)
      fail("--optimizer needs gradients, but --grad is none");
  }
  if (set == GradSet::None && !(options.wrt.empty() && options.freeze.empty()))
    fail("{} chooses what gets a gradient, but --grad is none",
         options.wrt.empty() ? "--freeze" : "--wrt");
  if (options.lossOn && options.loss == LossKind::None)
    fail("--loss-on applies only with --loss");
  if (options.classAxis && options.loss != LossKind::SoftmaxCrossEntropy)
    fail("--class-axis applies only with --loss=softmax-ce");
  checkOptimizer(options.optimizer, set);
  return set;
}

} // namespace gradfuse::autodiff
