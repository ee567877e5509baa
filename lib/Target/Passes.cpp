#include "Passes.h"

#include "Table/Kernel.h"
#include "gradfuse/IR/Analysis.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::target {
namespace {

/// A rewrite may end in a view, but it is the kernel behind it that writes to the origin.
void aliasKernelsNotViews(Graph &graph) {
  for (Alias &alias : graph.aliases)
    for (const Node *node = graph.producer(alias.value); node != nullptr && isView(*node);
         node = graph.producer(alias.value))
      alias.value = node->operands[0];
}

} // namespace

const OpTable &Context::table() const {
  if (!table_)
    table_.emplace(kind, options);
  return *table_;
}

void rewriteWhere(Graph &graph, llvm::function_ref<bool(const Node &)> matches,
                  llvm::function_ref<Exprs(Rewriter &, const Node &)> rewrite) {
  const auto first = llvm::find_if(graph.nodes(), matches);
  if (first == graph.nodes().end())
    return;
  Rewriter rewriter(graph);
  for (const Node &node : graph.nodes()) {
    if (node.id >= first->id && matches(node)) {
      rewriter.at(node);
      rewriter.replace(node, idsOf(rewrite(rewriter, node)));
    } else {
      rewriter.keep(node);
    }
  }
  graph = rewriter.finish();
  aliasKernelsNotViews(graph);
  removeDeadNodes(graph);
}

void reportPrecision(const Node &node, std::string choice, const Context &context) {
  context.report.precisionChoices.push_back(
      {node.location.node.str(), std::string(opName(node.op)), std::move(choice)});
}

Operation movedToAiCpu(const Node &node, const Context &context) {
  reportPrecision(node, "runs on the AI CPU", context);
  return {node.op, node.attrs.with({attr::aiCpu, true}), node.regions};
}

void moveToAiCpuWithoutRow(Graph &graph, const Context &context,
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

} // namespace gradfuse::target
