#include "gradfuse/Plan/Storage.h"

#include "gradfuse/Plan/Plan.h"

namespace gradfuse {

bool isLaunch(const Node &node) { return node.op != Op::Constant && !isView(node); }

Storage::Storage(const Graph &graph)
    : content(graph), buffer(graph), successor(graph), isTemp(graph) {
  ValueTable<ValueId> origins(graph);
  for (const Alias &alias : graph.aliases)
    origins[alias.value] = alias.origin;
  ValueTable<ValueId> latest(graph);
  for (const ValueId value : graph.parameterValues())
    content[value] = buffer[value] = latest[value] = value;

  for (const Node &node : graph.nodes()) {
    if (isView(node)) {
      content[node.result()] = content[node.operands[0]];
      buffer[node.result()] = buffer[node.operands[0]];
      continue;
    }
    for (const ValueId value : node.results()) {
      content[value] = value;
      buffer[value] = origins[value] ? buffer[origins[value]] : value;
      if (const ValueId earlier = std::exchange(latest[buffer[value]], value))
        successor[earlier] = value;
      else
        isTemp[value] = isLaunch(node);
    }
  }
  for (const Output &output : graph.outputs)
    if (!output.name.empty())
      isTemp[output.value] = false;
}

} // namespace gradfuse
