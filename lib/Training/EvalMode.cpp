// --eval-mode: turns dropout off, and puts BatchNorm on its running statistics.
#include "TrainingStep.h"

#include "gradfuse/IR/Math.h"
#include "gradfuse/IR/Rewriter.h"
#include "gradfuse/Support/Error.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::training {
namespace {

/// A layer that tracks no statistics has constants for them, and uses the batch's in every mode.
bool hasRunningStatistics(const Graph &graph, const Node &node) {
  return node.op == Op::BatchNorm && graph.constantOf(node.operands[meanOperand]) == nullptr;
}

void rewriteForEvaluation(Graph &graph) {
  transformBlocks(graph, rewriteForEvaluation);
  Rewriter rewriter(graph);
  // The values that follow from a batch's statistics. Storing one would update the running ones.
  ValueTable<bool> isStatistic(graph);
  for (const Node &node : graph.nodes()) {
    Builder &build = rewriter.at(node);
    const Exprs in = rewriter[node.operands];
    const bool readsStatistic =
        llvm::any_of(node.operands, [&](ValueId x) { return isStatistic[x]; });
    for (const ValueId result : node.results())
      isStatistic[result] = readsStatistic && node.op != Op::BatchNorm;
    if (node.op == Op::Dropout) {
      rewriter.replace(node, {in[0], build.splat(DType::Bool, in[0].shape(), 1)});
    } else if (node.op == Op::Attention) {
      rewriter.keep(node, {node.op, node.attrs.without(attr::keepProb)}, idsOf(in));
    } else if (hasRunningStatistics(graph, node) && node.attrs.get(attr::isTraining)) {
      const Attrs attrs = node.attrs.without(attr::isTraining).without(attr::updateStatistics);
      const Values results{build.create(node.op, idsOf(in), attrs), in[meanOperand],
                           in[varianceOperand], in[meanOperand], in[varianceOperand]};
      rewriter.replace(node, ValuesRef(results).take_front(node.resultCount));
      for (std::size_t index = 1; index < node.resultCount; ++index)
        isStatistic[node.result(index)] = true;
    } else if (node.op == Op::Assign &&
               (readsStatistic || graph.name(node.operands[0]).str().ends_with(batchCountName))) {
      rewriter.replace(node, {in[0]});
    } else {
      rewriter.keep(node);
    }
  }
  graph = rewriter.finish();
}

} // namespace

void applyEvalMode(Graph &graph, const TrainingContext &context) {
  if (!context.options.evalMode)
    return;
  if (context.options.trainMode)
    fail("give --eval-mode or --train-mode, not both");
  rewriteForEvaluation(graph);
}

} // namespace gradfuse::training

namespace gradfuse {

bool usesBatchStatistics(const Graph &graph) {
  return anyNode(graph, [](const Node &node) {
    return node.op == Op::BatchNorm && node.attrs.get(attr::isTraining);
  });
}

} // namespace gradfuse
