// Removes work that is done twice or for nothing.
#include "gradfuse/Transforms/Transforms.h"

#include "gradfuse/IR/Analysis.h"
#include "gradfuse/IR/Rewriter.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse {

/// For each value, the first one that is computed in the same way from the same values.
static ValueTable<ValueId> findFirstEquals(const Graph &graph,
                                           llvm::function_ref<bool(const Node &)> mayMerge = {}) {
  ValueTable<ValueId> firsts(graph);
  for (ValueId value{0}; value.index < graph.valueCount(); ++value.index)
    firsts[value] = value;
  ValueTable<bool> aliased(graph);
  for (const Alias &alias : graph.aliases)
    aliased[alias.value] = true;

  HashIndex seen(graph.nodes().size());
  for (const Node &node : graph.nodes()) {
    const bool mayDraw = isRandom(node.op) || node.op == Op::Attention;
    if (!node.regions.empty() || node.op == Op::TensorMove || hasEffect(node) || mayDraw ||
        (mayMerge && !mayMerge(node)) ||
        llvm::any_of(node.results(), [&](ValueId value) { return aliased[value]; }))
      continue;
    std::uint64_t hash = mixHash(node.attrs.hash(), static_cast<std::uint64_t>(node.op));
    for (const ValueId operand : node.operands)
      hash = mixHash(hash, firsts[operand].index);
    const Node &first = graph.node({seen.findOrAdd(hash, node.id.index, [&](std::uint32_t index) {
      const Node &other = graph.node({index});
      return other.op == node.op && other.attrs == node.attrs &&
             graph.haveSameResultTypes(other, node) &&
             std::equal(other.operands.begin(), other.operands.end(), node.operands.begin(),
                        node.operands.end(),
                        [&](ValueId a, ValueId b) { return firsts[a] == firsts[b]; });
    })});
    for (std::size_t index = 0; index < node.resultCount; ++index)
      firsts[node.result(index)] = first.result(index);
  }
  return firsts;
}

void eliminateCommonSubexpressions(Graph &graph) {
  transformBlocks(graph, eliminateCommonSubexpressions);
  mergeEqualNodes(graph, {});
}

void mergeEqualNodes(Graph &graph, llvm::function_ref<bool(const Node &)> mayMerge) {
  const ValueTable<ValueId> firsts = findFirstEquals(graph, mayMerge);
  const auto isFirst = [&](const Node &node) { return firsts[node.result()] == node.result(); };
  if (llvm::all_of(graph.nodes(), isFirst))
    return;
  Rewriter rewriter(graph);
  for (const Node &node : graph.nodes()) {
    if (isFirst(node))
      rewriter.keep(node);
    else
      for (const ValueId result : node.results())
        rewriter.map(result, rewriter[firsts[result]]);
  }
  graph = rewriter.finish();
}

void shareSlicedTensors(Graph &graph) {
  transformBlocks(graph, shareSlicedTensors);
  const auto takesPart = [](const Node &node) {
    return node.op == Op::StridedSlice || node.op == Op::Gather || node.op == Op::GatherD ||
           node.op == Op::GatherNd;
  };
  if (llvm::count_if(graph.nodes(), takesPart) < 2)
    return;
  // What a node with a user's rule computes must stay behind its own StopGradient.
  const ValueTable<ValueId> firsts =
      findFirstEquals(graph, [](const Node &node) { return node.op != Op::StopGradient; });
  rewriteWhere(
      graph,
      [&](const Node &node) {
        return takesPart(node) && firsts[node.operands[0]] != node.operands[0];
      },
      [&](Rewriter &rewriter, const Node &node) {
        Values operands = idsOf(rewriter[node.operands]);
        operands[0] = rewriter[firsts[node.operands[0]]];
        return rewriter.builder().createTyped(node, operands, graph.types(node.results()));
      },
      DeadNodes::Keep);
}

void eliminateDeadCode(Graph &graph) {
  transformBlocks(graph, eliminateDeadCode);
  removeDeadNodes(graph);
}

} // namespace gradfuse
