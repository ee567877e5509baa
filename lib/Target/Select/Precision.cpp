#include "gradfuse/Target/Precision.h"

#include "gradfuse/Support/Error.h"
#include "gradfuse/Target/NodeRows.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::target {
namespace {

void reportChanges(const Node &node, const Types &logical, const DTypes &dtypes,
                   const TargetContext &context) {
  llvm::SmallVector<std::pair<DType, DType>, 2> reported;
  for (std::size_t slot = 0; slot < dtypes.size(); ++slot) {
    const DType from = logical[slot].dtype, to = dtypes[slot];
    if (from == to || llvm::is_contained(reported, std::pair(from, to)))
      continue;
    reported.emplace_back(from, to);
    reportPrecision(node,
                    fmt::format("{} from {} to {}",
                                holdsAllValuesOf(to, from) ? "raised" : "reduced", dtypeName(from),
                                dtypeName(to)),
                    context);
  }
}

} // namespace

void reportPrecision(const Node &node, std::string choice, const TargetContext &context) {
  context.report.precisionChoices.push_back(
      {node.location.node.str(), std::string(opName(node.op)), std::move(choice)});
}

bool canReadHalves(const Graph &graph, const Node &node, const ValueTable<bool> &reducible) {
  return opInfo(node.op).kind == OpKind::Contraction &&
         graph.type(node.operands[0]).dtype == DType::Float32 && reducible[node.operands[0]] &&
         reducible[node.operands[1]];
}

Operation withResultDType(const Node &node, const DTypes &dtypes) {
  Operation operation = node;
  const DType result = dtypes[node.operands.size()];
  if (opInfo(node.op).kind == OpKind::Contraction && result == dtypes[0])
    operation.attrs.erase(attr::dstType);
  else if (node.resultCount == 1 && findAttr(node.op, attr::dstType.name) != nullptr)
    operation.attrs.set({attr::dstType, result});
  return operation;
}

Exprs rebuildInDTypes(const Graph &graph, const Node &node, const DTypes &dtypes,
                      Rewriter &rewriter, Converter &converter, const TargetContext &context) {
  Types logical = graph.types(node.operands);
  logical.append(graph.types(node.results()));
  reportChanges(node, logical, dtypes, context);
  Values operands;
  for (const ValueId operand : node.operands)
    operands.push_back(converter.toDType(rewriter[operand], dtypes[operands.size()]));
  Exprs results = rewriter.builder().createAll(withResultDType(node, dtypes), operands);
  for (std::size_t index = 0; index < results.size(); ++index)
    results[index] = converter.toDType(results[index], logical[operands.size() + index].dtype);
  return results;
}

void halveProducts(Graph &graph, const TargetContext &context) {
  if (!context.options.mixedPrecision)
    return;
  const ValueTable<bool> reducible = findReducibleValues(graph);
  std::optional<Converter> converter;
  rewriteWhere(
      graph,
      [&](const Node &node) {
        return canReadHalves(graph, node, reducible) && needsRow(node) && !isPinned(graph, node);
      },
      [&](Rewriter &rewriter, const Node &node) {
        DTypes dtypes(node.operands.size() + 1, graph.type(node.result()).dtype);
        dtypes[0] = dtypes[1] = DType::Float16;
        // A vendor's kernels give the type that they read.
        if (context.backend.library != nullptr)
          dtypes.assign(dtypes.size(), DType::Float16);
        if (!converter)
          converter.emplace(rewriter.builder());
        return rebuildInDTypes(graph, node, dtypes, rewriter, *converter, context);
      });
}

} // namespace gradfuse::target
