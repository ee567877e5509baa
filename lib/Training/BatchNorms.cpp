// Which statistics each BatchNorm normalizes with, and whether it updates the running ones.
#include "TrainingStep.h"

#include "gradfuse/IR/Rewriter.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::training {
namespace {

constexpr double defaultMomentum = 0.1;

class BatchNormRewriter {
public:
  BatchNormRewriter(const Graph &graph, const Choices &choices, const TrainingContext &context)
      : graph_(graph), choices_(choices), context_(context), uses_(graph),
        assigns_(holdsOp(graph, Op::Assign)), rewriter_(graph), latest_(graph) {}

  Graph run() {
    for (const Node &node : graph_.nodes()) {
      if (node.op == Op::BatchNorm && node.refs().empty())
        rewrite(node);
      else
        rewriter_.keep(node);
    }
    if (!notUpdated_.empty())
      context_.diagnostics.warn(fmt::format(
          "the running statistics of BatchNorm {} are not updated: they must be two weights that "
          "get no gradient",
          quoteList(notUpdated_)));
    if (!withoutMomentum_.empty())
      context_.diagnostics.warn(fmt::format(
          "the file has lost the momentum of BatchNorm {}, so {} is assumed; if the model has "
          "another, export it in training mode",
          quoteList(withoutMomentum_), defaultMomentum));
    return rewriter_.finish();
  }

private:
  /// What the flags say of a weight. Null if the value is not a weight.
  const VariableChoice *choiceOf(ValueId operand) const {
    const ValueId value = behindCasts(graph_, operand);
    const Parameter *parameter = graph_.parameterOf(value);
    return parameter && parameter->role == Role::Weight ? &choices_[graph_.resultIndex(value)]
                                                        : nullptr;
  }

  /// A layer is frozen if the flags leave out its scale and bias. If neither of those is a weight,
  /// its running statistics decide.
  bool isFrozenLayer(const Node &node) const {
    for (const std::size_t first : {scaleOperand, meanOperand}) {
      llvm::SmallVector<const VariableChoice *, 2> weights;
      for (const ValueId operand : ValuesRef(node.operands).slice(first, 2))
        if (const VariableChoice *choice = choiceOf(operand))
          weights.push_back(choice);
      if (!weights.empty())
        return llvm::all_of(weights,
                            [](const VariableChoice *c) { return c->frozen || c->passedOver; });
    }
    return false;
  }

  bool shouldUpdate(const Node &node) {
    if (!context_.options.hasOptimizer())
      return false;
    const VariableChoice *mean = choiceOf(node.operands[meanOperand]);
    const VariableChoice *variance = choiceOf(node.operands[varianceOperand]);
    if (mean && variance && mean != variance && !mean->chosen && !variance->chosen)
      return !mean->frozen && !variance->frozen;
    // The layer may have no running statistics, or the model may update them by an Assign.
    const bool isKeptByModel = assigns_ && node.resultCount > 1 && uses_.isUsed(node.result(1));
    if (!isKeptByModel && !graph_.constantOf(node.operands[meanOperand]))
      notUpdated_.push_back(node.location.node.str());
    return false;
  }

  void rewrite(const Node &node) {
    if (!node.attrs.get(attr::isTraining) && (!context_.options.trainMode || isFrozenLayer(node))) {
      rewriter_.keep(node);
      return;
    }
    Operation operation = node;
    operation.attrs.set({attr::isTraining, true});
    Values operands = idsOf(rewriter_[node.operands]);
    const bool updates = shouldUpdate(node);
    if (updates) {
      if (!node.attrs.has(attr::momentum))
        withoutMomentum_.push_back(node.location.node.str());
      operation.attrs.set({attr::updateStatistics, true});
      operation.attrs.set({attr::momentum, node.attrs.getOr(attr::momentum, defaultMomentum)});
      for (const std::size_t index : {meanOperand, varianceOperand}) {
        const ValueId weight = behindCasts(graph_, node.operands[index]);
        operands[index] = latest_[weight] ? latest_[weight] : rewriter_[weight];
      }
    }
    const Values results = idsOf(rewriter_.at(node).createAll(std::move(operation), operands));
    rewriter_.replace(node, ValuesRef(results).take_front(node.resultCount));
    if (updates)
      for (const std::size_t index : {meanOperand, varianceOperand})
        latest_[behindCasts(graph_, node.operands[index])] = results[index];
  }

  const Graph &graph_;
  const Choices &choices_;
  const TrainingContext &context_;
  Uses uses_;
  bool assigns_;
  Rewriter rewriter_;
  /// The newest value of each running statistic. A layer that is applied twice updates it twice.
  ValueTable<ValueId> latest_;
  std::vector<std::string> notUpdated_, withoutMomentum_;
};

} // namespace

ValueId behindCasts(const Graph &graph, ValueId value) {
  while (const Node *node = graph.producer(value, Op::Cast)) {
    if (!isFloat(graph.type(node->operands[0]).dtype))
      break;
    value = node->operands[0];
  }
  return value;
}

void prepareBatchNorms(Graph &graph, const Choices &choices, const TrainingContext &context) {
  const bool trainMode = context.options.trainMode;
  if (!trainMode && !context.options.hasOptimizer())
    return;
  if (!holdsOp(graph, Op::BatchNorm)) {
    if (trainMode)
      fail("--train-mode cannot apply: the model has no BatchNorm. An exporter may have folded "
           "them into the convolutions; export without constant folding to keep them");
    return;
  }
  const auto wouldChange = [&](const Node &node) {
    return node.op == Op::BatchNorm && (trainMode || node.attrs.get(attr::isTraining));
  };
  for (const Node &node : graph.nodes())
    if (llvm::any_of(node.regions,
                     [&](const Region &block) { return anyNode(*block, wouldChange); }))
      context.diagnostics.warn(fmt::format(
          "BatchNorm inside {} keeps the mode that it was exported in, and its running statistics",
          describe(node)));
  if (llvm::any_of(graph.nodes(), wouldChange))
    graph = BatchNormRewriter(graph, choices, context).run();
}

} // namespace gradfuse::training
