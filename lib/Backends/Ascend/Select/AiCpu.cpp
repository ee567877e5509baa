// The AI CPU runs any op that the AI Core has no kernel for.
#include "Ascend.h"

#include "gradfuse/Target/NodeRows.h"
#include "gradfuse/Target/Precision.h"

namespace gradfuse::target::ascend {

Operation movedToAiCpu(const Node &node, const TargetContext &context) {
  reportPrecision(node, "runs on the AI CPU", context);
  return {node.op, node.attrs.with({attr::aiCpu, true}), node.regions};
}

void moveToAiCpuWithoutRow(Graph &graph, const TargetContext &context,
                           llvm::function_ref<bool(const Node &)> applies) {
  RowCache<bool> lacking(graph);
  rewriteWhere(
      graph,
      [&](const Node &node) {
        return applies(node) &&
               lacking.get(node, [&] { return lacksRow(graph, node, context.table()); });
      },
      [&](Rewriter &rewriter, const Node &node) {
        return rewriter.builder().createTyped(movedToAiCpu(node, context),
                                              idsOf(rewriter[node.operands]),
                                              graph.types(node.results()));
      });
}

} // namespace gradfuse::target::ascend
