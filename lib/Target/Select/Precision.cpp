#include "gradfuse/Target/Precision.h"

#include "Select/HalfValues.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Target/FormatRules.h"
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

/// How many of the first operands are multiplied.
std::size_t factorsOf(const Node &node) {
  return node.op == Op::AttentionGrad ? 4 : node.op == Op::Attention ? 3 : 2;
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
                      Rewriter &rewriter, Converter &converter, const TargetContext &context,
                      ValuesRef given) {
  Types logical = graph.types(node.operands);
  logical.append(graph.types(node.results()));
  reportChanges(node, logical, dtypes, context);
  Values operands;
  for (const Expr operand : rewriter[node.operands]) {
    const std::size_t slot = operands.size();
    operands.push_back(converter.toDType(
        slot < given.size() ? rewriter.builder()(given[slot]) : operand, dtypes[slot]));
  }
  Exprs results = rewriter.builder().createAll(withResultDType(node, dtypes), operands);
  for (std::size_t index = 0; index < results.size(); ++index)
    results[index] = converter.toDType(results[index], logical[operands.size() + index].dtype);
  return results;
}

void halveProducts(Graph &graph, const TargetContext &context) {
  if (context.options.precision == Precision::Fp32)
    return;
  // bfloat16 has the range of float32, so any value may be rounded to it, results too.
  const bool isBFloat = context.options.precision == Precision::Bf16;
  const DType half = isBFloat ? DType::BFloat16 : DType::Float16;
  if (isBFloat && context.backend.library == nullptr)
    roundSharedActivations(graph, context.backend.poolsInBFloat16);
  const ValueTable<bool> reducible =
      isBFloat ? ValueTable<bool>(graph, true) : findReducibleValues(graph);
  const ValueTable<bool> staysWide =
      isBFloat ? findFinalValues(graph) : ValueTable<bool>(graph, true);
  std::optional<Converter> converter;
  std::optional<HalfFinder> findHalf;
  const std::optional<Uses> uses = isBFloat ? std::optional<Uses>(graph) : std::nullopt;
  rewriteWhere(
      graph,
      [&](const Node &node) {
        const bool attends =
            isAttention(node.op) && (isBFloat || context.backend.attendsInFloat16) &&
            graph.type(node.operands[0]).dtype == DType::Float32 &&
            llvm::all_of(ValuesRef(node.operands).take_front(factorsOf(node)),
                         [&](ValueId operand) -> bool { return reducible[operand]; });
        return (attends || canReadHalves(graph, node, reducible)) && needsRow(node) &&
               !isPinned(graph, node);
      },
      [&](Rewriter &rewriter, const Node &node) {
        // A vendor's kernels give the type that they read.
        const Backend &backend = context.backend;
        const bool isWide =
            backend.library == nullptr &&
            (backend.widensConvolutions || isMatrixProduct(node.op)) &&
            (staysWide[node.result()] ||
             (graph.type(node.result()).elements() <= backend.largestFreeWideResult &&
              onlyGetsBias(graph, *uses, node.result())));
        const std::size_t factors = factorsOf(node);
        DTypes dtypes(node.operands.size() + node.resultCount,
                      isWide && !isAttention(node.op) ? graph.type(node.result()).dtype : half);
        for (std::size_t slot = 0; slot < node.operands.size(); ++slot)
          if (slot < factors || isAttention(node.op))
            dtypes[slot] = slot < factors ? half : graph.type(node.operands[slot]).dtype;
        if (!converter) {
          converter.emplace(rewriter.builder());
          findHalf.emplace(rewriter.builder());
        }
        Values halves;
        for (std::size_t slot = 0; isBFloat && slot < factors; ++slot)
          halves.push_back((*findHalf)(rewriter[node.operands[slot]]));
        return rebuildInDTypes(graph, node, dtypes, rewriter, *converter, context, halves);
      });
}

} // namespace gradfuse::target
