#include "gradfuse/IR/Writes.h"

namespace gradfuse {

std::map<std::size_t, ValueId> finalWrites(const Graph &graph) {
  ValueTable<ValueId> declaredOrigin(graph);
  for (const Alias &alias : graph.aliases)
    declaredOrigin[alias.value] = alias.origin;
  ValueTable<const Parameter *> owner(graph, nullptr);
  for (const Parameter &parameter : graph.parameters())
    owner[parameter.value] = &parameter;

  std::map<std::size_t, ValueId> writes;
  const auto write = [&](ValueId value, ValueId origin) {
    owner[value] = owner[origin];
    if (owner[value])
      writes[graph.resultIndex(owner[value]->value)] = value;
  };
  for (const Node &node : graph.nodes()) {
    if (isView(node))
      owner[node.result()] = owner[node.operands[0]];
    for (const Ref &ref : node.refs())
      write(node.result(ref.result), node.operands[ref.operand]);
    for (const ValueId result : node.results())
      if (declaredOrigin[result])
        write(result, declaredOrigin[result]);
  }
  return writes;
}

} // namespace gradfuse
