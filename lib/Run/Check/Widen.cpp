#include "Check/Widen.h"

#include "Data/Fit.h"
#include "gradfuse/IR/Rewriter.h"

namespace gradfuse {

static Operation widenedOperation(Operation operation) {
  if (operation.attrs.has(attr::dstType))
    operation.attrs.set({attr::dstType, widenHalf(operation.attrs.get(attr::dstType))});
  if (operation.op == Op::Constant) {
    const Literal value = operation.attrs.get(attr::value);
    operation.attrs.set({attr::value, withDType(value, widenHalf(value.type().dtype))});
  }
  for (Region &region : operation.regions)
    region.graph = std::make_shared<const Graph>(widened(*region));
  return operation;
}

Graph widened(const Graph &graph) {
  Rewriter rewriter(graph);
  Graph &wide = rewriter.target();
  const auto widenTypes = [&](ValuesRef values) {
    for (const ValueId value : values)
      wide.setType(value, wide.type(value).with(widenHalf(wide.type(value).dtype)));
  };
  widenTypes(wide.parameterValues());
  for (const Node &node : graph.nodes())
    widenTypes(
        rewriter.keep(node, widenedOperation(node), idsOf(rewriter[node.operands])).results());
  return rewriter.finish();
}

} // namespace gradfuse
