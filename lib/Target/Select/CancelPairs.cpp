// Bypasses a TransData, Reshape or Cast that only undoes the one feeding it.
//
// A round trip from a padded layout is what zeroes the padding, and a Cast through a narrower type
// rounds, so such pairs stay. Results are preserved bit for bit.
#include "gradfuse/Target/Passes.h"

#include "gradfuse/IR/DeviceShape.h"

namespace gradfuse::target {
namespace {

bool undoesProducer(const Graph &graph, const Node &node) {
  if (node.op != Op::TransData && node.op != Op::Reshape && node.op != Op::Cast)
    return false;
  const Node *first = graph.producer(node.operands[0], node.op);
  if (first == nullptr)
    return false;
  const Type &source = graph.type(first->operands[0]);
  if (source != graph.type(node.result()))
    return false;
  if (node.op == Op::TransData)
    return !source.layout.lowered && !hasPadding(source);
  return holdsAllValuesOf(graph.type(first->result()).dtype, source.dtype);
}

} // namespace

void cancelPairs(Graph &graph, const TargetContext & /*context*/) {
  ValueTable<bool> aliased(graph);
  for (const Alias &alias : graph.aliases)
    aliased[alias.value] = aliased[alias.origin] = true;
  rewriteWhere(
      graph,
      [&](const Node &node) { return undoesProducer(graph, node) && !aliased[node.result()]; },
      [&](Rewriter &rewriter, const Node &node) {
        return Exprs{rewriter[graph.producer(node.operands[0])->operands[0]]};
      });
}

} // namespace gradfuse::target
