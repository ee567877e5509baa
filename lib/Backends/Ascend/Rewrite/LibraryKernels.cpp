// What the device's library kernels need to be told, and what stands in where it has none.
#include "Ascend.h"
#include "gradfuse/Target/Converter.h"
#include "gradfuse/Target/NodeRows.h"

namespace gradfuse::target::ascend {
namespace {

/// For each slot the number of tensors in its tuple, or -1 for a plain slot. Empty without a tuple.
Ints tupleSizes(const Node &node, const OpEntry &entry) {
  if (!entry.tupleInput || entry.rows.empty())
    return {};
  Ints sizes(entry.rows.front().inputs.size(), -1);
  if (*entry.tupleInput >= sizes.size() || node.operands.size() + 1 < sizes.size())
    return {};
  sizes[*entry.tupleInput] = static_cast<std::int64_t>(node.operands.size() + 1 - sizes.size());
  return sizes;
}

/// An update does not care how its elements are ordered, so the DefaultFormat kernel can do it.
Exprs updateOnDeviceViews(Rewriter &rewriter, const Node &node, const Types &types) {
  Exprs operands = rewriter[node.operands];
  for (Expr &operand : operands)
    if (!operand.type().layout.isDefault())
      operand = deviceView(operand);
  Exprs results = rewriter.builder().createAll(node, idsOf(operands));
  for (std::size_t index = 0; index < results.size(); ++index)
    results[index] = reformat(results[index], types[index]);
  return results;
}

} // namespace

void flattenTuples(Graph &graph, const TargetContext &context) {
  const OpTable &table = context.table();
  rewriteWhere(
      graph,
      [&](const Node &node) {
        const Ints sizes = tupleSizes(node, table[node.op]);
        return !sizes.empty() && sizes != node.attrs.getOr(attr::dynInputSizes, {});
      },
      [&](Rewriter &rewriter, const Node &node) {
        Operation flat = node;
        flat.attrs.set({attr::dynInputSizes, tupleSizes(node, table[node.op])});
        return rewriter.builder().createTyped(flat, idsOf(rewriter[node.operands]),
                                              graph.types(node.results()));
      });
}

void finishLibraryKernels(Graph &graph, const TargetContext &context) {
  rewriteWhere(
      graph,
      [&](const Node &node) {
        if (node.refs().empty() || !needsRow(node))
          return false;
        const Row *row = NodeRows(graph, node, context.table()).currentRow();
        return row != nullptr && row->fusedOnly;
      },
      [&](Rewriter &rewriter, const Node &node) {
        return updateOnDeviceViews(rewriter, node, graph.types(node.results()));
      });
}

} // namespace gradfuse::target::ascend
