#include "Ref/Origins.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::target {

Origins::Origins(const Graph &graph, const OpTable &table)
    : graph_(graph), table_(table), traces_(graph) {
  for (ValueId value{0}; value.index < graph.valueCount(); ++value.index)
    traces_[value].origin = value;
  for (const Node &node : graph.nodes()) {
    // AllReduce only borrows its operand's buffer, so nothing is written back through it.
    if (node.op == Op::AllReduce)
      continue;
    for (const Ref ref : refsOf(node))
      traces_[node.result(ref.result)] = traces_[node.operands[ref.operand]];
    if (!leadsThrough(node))
      continue;
    Trace &trace = traces_[node.result()] = traces_[node.operands[0]];
    const Type &from = graph.type(node.operands[0]), &to = graph.type(node.result());
    trace.copied |= !isView(node);
    if (node.op == Op::Transpose || from.shape != to.shape ||
        (node.op == Op::Reformat && to.rank() > 1)) {
      Move &move = moves_.append(moveEndingAt(node));
      if (const Move *earlier = lastMove(move.source))
        move.depth += earlier->depth;
      trace.lastMove = &move;
    }
  }
}

bool Origins::leadsThrough(const Node &node) {
  return isView(node) || node.op == Op::Cast || node.op == Op::TransData ||
         node.op == Op::Transpose;
}

Move Origins::moveEndingAt(const Node &node) const {
  Move move{&node, node.operands[0]};
  if (node.op != Op::Transpose)
    return move;
  move.perm = node.attrs.get(attr::perm);
  const Move *earlier = lastMove(move.source);
  if (earlier != nullptr && earlier->last->op == Op::Transpose &&
      graph_.type(earlier->source).layout == graph_.type(move.source).layout) {
    move.source = earlier->source;
    for (std::int64_t &axis : move.perm)
      axis = earlier->perm[axis];
  }
  return move;
}

Refs Origins::refsOf(const Node &node) const {
  if (opInfo(node.op).refs != nullptr)
    return node.refs();
  Refs refs;
  for (const Ref ref : table_[node.op].refs)
    if (ref.result < node.resultCount && ref.operand < node.operands.size() &&
        graph_.type(node.result(ref.result)).shape ==
            graph_.type(node.operands[ref.operand]).shape &&
        llvm::none_of(refs, [&](Ref other) {
          return other.result == ref.result || other.operand == ref.operand;
        }))
      refs.push_back(ref);
  return refs;
}

} // namespace gradfuse::target
