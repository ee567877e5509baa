// The passes of the bprop stage.
#include "TrainingStep.h"

#include "Accumulation.h"
#include "DataParallel.h"
#include "Lora.h"
#include "LossTerms.h"
#include "Optimizer.h"
#include "gradfuse/IR/Math.h"
#include "gradfuse/IR/Rewriter.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>

#include <array>
#include <set>

namespace gradfuse::training {

namespace {

/// Where the sweep starts: outputs, and the gradient that comes into each.
struct Seeds {
  Values outputs, gradients;
};

/// `share` is null unless the loss is one rank's part of a mean.
Seeds seedFromLoss(Expr loss, double scale, Expr share, ValuesRef variables) {
  if (!share)
    return {{loss}, {fullLike(loss, scale)}};
  const Expr safe = withoutDivisionByZero(loss, variables);
  return {{safe}, {share * scale}};
}

Seeds seedFromInputs(Interface &interface, const OptimizerOptions &optimizer) {
  const Graph &graph = interface.builder().graph();
  Seeds seeds;
  for (const Output &output : graph.outputs) {
    const Type type = graph.type(output.value).plain();
    if (!isFloat(type.dtype))
      continue;
    // The incoming gradient defaults to ones, but not with an optimizer: nobody means to train on
    // that.
    Parameter parameter;
    if (optimizer.name.empty())
      parameter.initial = Literal::splat(type.dtype, type.shape, 1);
    const Expr sens = interface.addParameter(output.name.str() + ".sens", type, parameter);
    seeds.outputs.push_back(output.value);
    seeds.gradients.push_back(optimizer.lossScale ? sens * *optimizer.lossScale : sens);
  }
  return seeds;
}

Values listVariables(const Graph &graph, const Choices &choices, TrainingReport &report) {
  Values variables;
  for (const auto [parameter, choice] : llvm::zip(graph.parameters(), choices)) {
    if (!choice.chosen) {
      if (parameter.role == Role::Weight && isFloat(graph.type(parameter.value).dtype))
        ++report.untrainedWeights;
      continue;
    }
    variables.push_back(parameter.value);
    report.variables.push_back(graph.name(parameter.value).str());
    report.variableElements += graph.type(parameter.value).elements();
  }
  return variables;
}

void warnOfLoneStatistics(const Graph &graph, const Diagnostics &diagnostics) {
  const auto hasOneValue = [&](const Node &node) {
    return node.op == Op::BatchNorm && node.attrs.get(attr::isTraining) &&
           graph.type(node.operands[0]).elements() == graph.type(node.operands[1]).elements();
  };
  if (const auto found = llvm::find_if(graph.nodes(), hasOneValue); found != graph.nodes().end())
    diagnostics.warn(fmt::format(
        "{} has one value for each channel, so it gives only its bias and spoils its running "
        "variance; PyTorch refuses that. Train on batches of two rows or more",
        describe(*found)));
}

void addLossTerms(Interface &interface, Expr loss, const Diagnostics &diagnostics) {
  Builder &build = interface.builder();
  Values weights;
  for (const Parameter &parameter : build.graph().parameters())
    if (parameter.role == Role::Weight)
      weights.push_back(parameter.value);
  const Expr terms = countTerms(loss, weights, "--validate", diagnostics);
  interface.addOutput(std::string(lossTermsName), terms ? terms : build.scalar(loss.dtype(), -1));
}

/// How --data-parallel and --accumulate divide a batch.
struct Parts {
  /// This rank's share of a mean, if ranks share one.
  Expr share{};
  std::optional<Accumulation> accumulation{};
};

/// Adds the state of a cycle of --accumulate, and makes the output `loss` that of the whole batch.
Parts divideBatch(Interface &interface, Expr loss, ValuesRef variables,
                  const TrainingContext &context) {
  const std::int64_t steps = context.options.accumulate.value_or(1);
  const bool isParallel = context.options.dataParallel;
  Parts parts;
  if (steps == 1 && !isParallel)
    return parts;
  const bool usesBatchStatistics = interface.builder().graph().header.usesBatchStatistics;
  if (usesBatchStatistics && steps > 1)
    context.diagnostics.warn("--accumulate differs from one large batch here: BatchNorm takes its "
                             "statistics from each step's rows; --eval-mode uses the running ones");
  if (usesBatchStatistics && isParallel)
    context.diagnostics.note("BatchNorm takes its statistics from each rank's rows, and keeps the "
                             "running ones of rank 0, as under PyTorch's DDP");
  Expr terms;
  if (loss)
    terms = countTerms(loss, variables, steps > 1 ? "--accumulate" : "--data-parallel",
                       context.diagnostics);
  if (loss && isParallel) {
    const JointLoss joint(loss, terms);
    std::tie(loss, terms, parts.share) = std::tuple(joint.value, joint.terms, joint.share);
  }
  if (steps > 1)
    parts.accumulation.emplace(interface, steps, terms, isParallel);
  if (loss) {
    interface.dropOutput("loss");
    interface.addOutput("loss", parts.accumulation ? parts.accumulation->addLoss(loss) : loss);
  }
  return parts;
}

/// Makes each weight's gradient the sum over the ranks. That of an input stays with its rows.
void sumOverRanks(Builder &build, ValuesRef variables, Exprs &gradients) {
  for (auto [variable, gradient] : llvm::zip(variables, gradients))
    if (gradient && build.graph().parameterOf(variable)->role == Role::Weight)
      gradient = sumGradientOverRanks(build(variable), gradient);
}

/// Hands the gradient of each weight to the optimizer, if there is one, and makes the rest outputs.
/// The gradients are `scale` times too large.
void deliverGradients(Interface &interface, ValuesRef variables, llvm::ArrayRef<Expr> gradients,
                      double scale, std::optional<Accumulation> &accumulation,
                      const Choices &choices, const TrainingContext &context) {
  Builder &build = interface.builder();
  ValueTable<ParameterGroup> groups(build.graph());
  for (const auto [parameter, choice] : llvm::zip(build.graph().parameters(), choices))
    groups[parameter.value] = choice.group;
  const OptimizerOptions &optimizer = context.options.optimizer;
  const bool trains = context.options.hasOptimizer();
  std::vector<Update> updates;
  std::vector<std::string> unreached;
  for (const auto [variable, gradient] : llvm::zip(variables, gradients)) {
    const std::string name = build.graph().name(variable).str();
    if (!gradient)
      unreached.push_back(name);
    if (trains && build.graph().parameterOf(variable)->role == Role::Weight) {
      // As in PyTorch, a weight without a gradient does not decay either.
      if (gradient)
        updates.push_back({build(variable), gradient, groups[variable]});
    } else if (!gradient) {
      interface.addOutput(name + ".grad", fullLike(build(variable), 0));
    } else {
      const Expr unscaled = scale == 1 ? gradient : gradient / scale;
      interface.addOutput(name + ".grad", cast(unscaled, build(variable).dtype()));
    }
  }
  if (!unreached.empty())
    context.diagnostics.warn(fmt::format(
        "the gradient of {} is zero: {} in a differentiable way", quoteList(unreached),
        context.options.hasLoss() ? "the loss does not depend on it" : "no output depends on it"));
  UpdateConditions conditions{.gradientScale = scale};
  if (accumulation) {
    for (Update &update : updates)
      update.gradient = accumulation->addGradient(update.weight, update.gradient, scale);
    conditions = {.isDue = accumulation->isLast(), .differsByRank = context.options.dataParallel};
  }
  if (trains)
    attachOptimizer(interface, updates, optimizer, conditions);
}

void checkTrainedWeights(const Graph &graph, ValuesRef variables) {
  ValueTable<const Node *> writers(graph);
  for (const Node &node : graph.nodes())
    for (const Ref ref : node.refs())
      writers[node.operands[ref.operand]] = &node;
  bool hasWeight = false;
  for (const ValueId variable : variables) {
    if (graph.parameterOf(variable)->role != Role::Weight)
      continue;
    hasWeight = true;
    if (const Node *writer = writers[variable])
      fail("--optimizer cannot train {}, which {} already updates; leave it out with --freeze",
           quote(graph.name(variable).str()), describe(*writer));
  }
  if (!hasWeight)
    fail("--optimizer has no weight to update; choose some with --grad=weights or --wrt");
}

void buildTrainingStep(Graph &graph, const TrainingContext &context) {
  const TrainingOptions &options = context.options;
  const GradSet set = checkOptions(graph, options);
  declareDerivatives(graph, context);
  const std::size_t firstOfLoss = joinLossGraph(graph, context);
  Choices choices = chooseVariables(graph, set, options);
  settleLossWeights(graph, firstOfLoss, choices, context);
  chooseGroups(graph, choices, context);
  prepareBatchNorms(graph, choices, context);
  graph.header.usesBatchStatistics = usesBatchStatistics(graph);
  warnOfLoneStatistics(graph, context.diagnostics);
  lowerDropouts(graph, options.seed, options.dataParallel);
  takeDerivatives(graph, context);
  const Values variables = listVariables(graph, choices, context.report);
  if (options.hasOptimizer())
    checkTrainedWeights(graph, variables);
  if (variables.empty() && set != GradSet::None)
    context.diagnostics.warn("the model has no trainable weight, so nothing is differentiated; "
                             "choose variables with --grad=inputs or --wrt");

  Builder build(graph, options.autodiff.inference);
  Interface interface(build);
  const Expr loss = options.hasLoss() ? attachLoss(interface, context) : Expr();
  if (loss && options.isValidated &&
      (options.loss == LossKind::Output || options.loss == LossKind::None))
    addLossTerms(interface, loss, context.diagnostics);
  if (!variables.empty()) {
    auto [share, accumulation] = divideBatch(interface, loss, variables, context);
    const double scale =
        options.optimizer.lossScale.value_or(1) * (accumulation ? accumulation->seedFactor() : 1);
    const Seeds seeds = loss ? seedFromLoss(loss, scale, share, variables)
                             : seedFromInputs(interface, options.optimizer);
    Exprs gradients = backpropagate(build, seeds.outputs, seeds.gradients, variables,
                                    options.autodiff, context.report.autodiff);
    if (options.dataParallel)
      shareUpdatedBuffers(build);
    // A cycle of --accumulate exchanges its sums instead.
    if (options.dataParallel && !accumulation)
      sumOverRanks(build, variables, gradients);
    deliverGradients(interface, variables, gradients, scale, accumulation, choices, context);
  }
  if (options.dataParallel && !holdsOp(graph, Op::AllReduce))
    fail("--data-parallel has nothing to exchange, since no weight gets a gradient");
  build.inferAll();
  context.report.autodiff.nodesInferred += static_cast<std::int64_t>(build.inferenceCount());
}

void dropStopGradients(Graph &graph) {
  const auto steersGradient = [](const Node &node) {
    return node.op == Op::StopGradient || node.op == Op::CustomGradient;
  };
  if (!anyNode(graph, steersGradient))
    return;
  transformBlocks(graph, dropStopGradients);
  Rewriter rewriter(graph);
  for (const Node &node : graph.nodes()) {
    if (steersGradient(node))
      rewriter.replace(node, idsOf(rewriter[ValuesRef(node.operands).take_back(node.resultCount)]));
    else
      rewriter.keep(node);
  }
  graph = rewriter.finish();
}

void warnOfIdleRules(const Graph &graph, const TrainingContext &context) {
  // Nobody expects a gradient from an entry that only evaluates.
  if (context.options.evalMode && context.report.variables.empty())
    return;
  std::set<std::string> seen = context.report.autodiff.customRules;
  anyNode(graph, [&](const Node &node) {
    if (node.op == Op::CustomGradient && seen.insert(node.attrs.get(attr::rule)).second)
      context.diagnostics.warn(fmt::format(
          "the rule {} changes nothing: no gradient passes through its nodes, such as {}",
          quote(node.attrs.get(attr::rule)), quote(node.location.node.str())));
    return false;
  });
}

constexpr std::array<Pass<TrainingContext>, 5> passes{{
    {"eval-mode", "turns dropout and batch statistics off, if asked", applyEvalMode},
    {"new-head", "cuts the model at a tensor and adds a linear layer", attachNewHead},
    {"lora", "freezes the model and adds adapters to matrix products", attachAdapters},
    {"training-step", "attaches the loss, the gradients and the optimizer", buildTrainingStep},
    {"drop-stop-gradient", "removes StopGradient and CustomGradient, whose work is done",
     [](Graph &graph, const TrainingContext &context) {
       warnOfIdleRules(graph, context);
       dropStopGradients(graph);
     }},
}};

} // namespace
} // namespace gradfuse::training

namespace gradfuse {

llvm::ArrayRef<Pass<TrainingContext>> bpropPasses() { return training::passes; }

} // namespace gradfuse
