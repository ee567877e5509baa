// Parses the flags of the bprop stage, and checks them against each other.
#include "TrainingStep.h"

#include "Optimizer.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>

#include <limits>

namespace gradfuse::training {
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
constexpr Range stepCount{[](double value) { return value >= 1 && value <= 1 << 24; },
                          "from 1 to 16777216"};

void checkNumber(std::string_view flag, std::optional<double> value, Range range, bool applies,
                 std::string_view needs) {
  if (value && !applies)
    fail("{} applies only with {}", flag, needs);
  if (value && !range.holds(*value))
    fail("{} must be {}, but is {}", flag, range.description, *value);
}

/// Checks a flag that applies only to the optimizers whose op reads `operand`.
void checkSetting(std::string_view flag, std::optional<double> value, Range range,
                  UpdateOperand operand, std::string_view chosen) {
  std::vector<std::string_view> names;
  for (const Optimizer &optimizer : allOptimizers())
    if (llvm::is_contained(optimizer.operands, operand))
      names.push_back(optimizer.name);
  checkNumber(flag, value, range, llvm::is_contained(names, chosen),
              "--optimizer=" + listAlternatives(names));
}

void checkOptimizer(const OptimizerOptions &options, GradSet set) {
  using enum UpdateOperand;
  const bool any = !options.name.empty();
  checkNumber("--lr", options.learningRate, notNegative, any, "--optimizer");
  checkNumber("--weight-decay", options.weightDecay, notNegative, any, "--optimizer");
  checkNumber("--clip-norm", options.clipNorm, positive, any, "--optimizer");
  if (!any && !options.noDecay.empty())
    fail("--no-decay applies only with --optimizer");
  for (const auto &[pattern, factor] : options.rateScales)
    checkNumber("--lr-scale", factor, notNegative, any, "--optimizer");
  checkSetting("--momentum", options.momentum, notNegative, Momentum, options.name);
  checkSetting("--beta1", options.beta1, fraction, Beta1, options.name);
  checkSetting("--beta2", options.beta2, fraction, Beta2, options.name);
  checkSetting("--epsilon", options.epsilon, notNegative, Epsilon, options.name);
  checkNumber("--loss-scale", options.lossScale, positive, set != GradSet::None,
              "gradients, and --grad is none");
}

/// Whether the node only keeps a count or a statistic. An Assign to the result of another Assign
/// passes, since the first one is checked too.
bool updatesBuffer(const Graph &graph, const Node &node) {
  if (node.op != Op::Assign)
    return node.op == Op::BatchNorm;
  const ValueId target = node.operands[0];
  const Parameter *parameter = graph.parameterOf(target);
  return parameter ? parameter->role != Role::Input && !parameter->trainable
                   : graph.producer(target, Op::Assign) || graph.producer(target, Op::BatchNorm);
}

} // namespace

bool holdsOptimizer(const Graph &graph) {
  return llvm::any_of(graph.nodes(), [&](const Node &node) {
    return hasEffect(node) && !updatesBuffer(graph, node);
  });
}

GradSet checkOptions(const Graph &graph, const TrainingOptions &options) {
  const bool trains = holdsOptimizer(graph);
  const bool isKernel = holdsOp(graph, Op::Fused);
  // A graph that assigns is taken for a finished step, unless the flags say otherwise.
  const bool assigns =
      !options.hasOptimizer() && llvm::any_of(graph.nodes(), [&](const Node &node) {
        return node.op == Op::Assign && !isBufferUpdate(graph, node);
      });
  const GradSet set = options.grad.value_or(
      (trains || isKernel || assigns) && options.wrt.empty() ? GradSet::None : GradSet::Weights);

  if (options.hasOptimizer()) {
    if (trains)
      fail("--optimizer cannot apply: the graph already updates its weights");
    if (set == GradSet::None)
      fail("--optimizer needs gradients, but --grad is none");
  }
  if (set == GradSet::None && !(options.wrt.empty() && options.freeze.empty()))
    fail("{} chooses what gets a gradient, but --grad is none",
         options.wrt.empty() ? "--freeze" : "--wrt");
  if (options.lossGraph && options.loss != LossKind::None)
    fail("give --loss or --loss-graph, not both");
  if (options.lossOn && options.loss == LossKind::None)
    fail("--loss-on applies only with --loss");
  if (options.lossOnly && !options.hasLoss())
    fail("--loss-only applies only with --loss or --loss-graph");
  if (options.classAxis && options.loss != LossKind::SoftmaxCrossEntropy)
    fail("--class-axis applies only with --loss=softmax-ce");
  if (options.pool && !options.newHead)
    fail("--pool applies only with --new-head");
  if (options.poolMask && !options.pool)
    fail("--pool-mask applies only with --pool");
  if (options.dataParallel && holdsOp(graph, Op::AllReduce))
    fail("--data-parallel cannot apply: the graph already has an AllReduce");
  checkOptimizer(options.optimizer, set);
  if (options.accumulate)
    checkNumber("--accumulate", static_cast<double>(*options.accumulate), stepCount,
                options.hasOptimizer(), "--optimizer");
  return set;
}

} // namespace gradfuse::training

namespace gradfuse {

void parseNewHead(llvm::StringRef text, std::string_view form, std::optional<NewHead> &head) {
  const auto [tensor, classes] = splitAtLastColon(text, form);
  head = NewHead{tensor, parseCount(classes, form)};
}

void parseDerivative(llvm::StringRef text, std::string_view form,
                     std::vector<Derivative> &derivatives) {
  const auto [name, tensors] = text.split('=');
  const auto [y, x] = tensors.rsplit(',');
  if (name.empty() || y.empty() || x.empty())
    fail("expected {}, found {}", form, quote(text));
  derivatives.push_back({name.str(), y.str(), x.str()});
}

void parseLossGraph(llvm::StringRef text, std::string_view form, std::optional<LossGraph> &loss) {
  if (text.empty())
    fail("expected {}, found no file", form);
  if (loss && loss->path != text)
    fail("--loss-graph names two files; add the losses up in one model");
  loss = LossGraph{.path = text.str()};
}

std::vector<std::string> TrainingOptions::namedTensors() const {
  std::vector<std::string> names;
  if (lossOn)
    names.push_back(*lossOn);
  if (newHead)
    names.push_back(newHead->tensor);
  for (const Derivative &derivative : derivatives)
    names.insert(names.end(), {derivative.y, derivative.x});
  if (lossGraph)
    llvm::append_range(names, lossGraph->inputs);
  return names;
}

void parseRateScale(llvm::StringRef text, std::string_view form, RateScales &scales) {
  const auto [pattern, number] = text.rsplit('=');
  if (pattern.empty() || number.empty())
    fail("expected {}, found {}", form, quote(text));
  double factor = 1;
  parseFlagValue(number, form, factor);
  scales.emplace_back(pattern.str(), factor);
}

FlagChoices<std::string> optimizerChoices() {
  FlagChoices<std::string> choices;
  for (const training::Optimizer &optimizer : training::allOptimizers())
    choices.push_back(
        {optimizer.name, std::string(optimizer.name), std::string(optimizer.summary)});
  return choices;
}

} // namespace gradfuse
