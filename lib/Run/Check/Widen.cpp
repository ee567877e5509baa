#include "Check/Widen.h"

#include "Data/Fit.h"
#include "gradfuse/IR/Rewriter.h"

namespace gradfuse {

static DType widenedDType(DType dtype, DType least) {
  return isFloat(dtype) && byteWidth(dtype) < byteWidth(least) ? least : dtype;
}

static Operation widenedOperation(Operation operation, DType least) {
  if (operation.attrs.has(attr::dstType))
    operation.attrs.set({attr::dstType, widenedDType(operation.attrs.get(attr::dstType), least)});
  if (operation.op == Op::Constant) {
    const Literal value = operation.attrs.get(attr::value);
    operation.attrs.set({attr::value, withDType(value, widenedDType(value.type().dtype, least))});
  }
  for (Region &region : operation.regions)
    region.graph = std::make_shared<const Graph>(widened(*region, least));
  return operation;
}

Graph widened(const Graph &graph, DType least) {
  Rewriter rewriter(graph);
  Graph &wide = rewriter.target();
  const auto widenTypes = [&](ValuesRef values) {
    for (const ValueId value : values)
      wide.setType(value, wide.type(value).with(widenedDType(wide.type(value).dtype, least)));
  };
  widenTypes(wide.parameterValues());
  for (const Node &node : graph.nodes())
    widenTypes(rewriter.keep(node, widenedOperation(node, least), idsOf(rewriter[node.operands]))
                   .results());
  return rewriter.finish();
}

} // namespace gradfuse
