// The passes of this library. Each works on one graph; Target.cpp takes them into its regions.
#pragma once

#include "Table/OpTable.h"
#include "gradfuse/IR/Rewriter.h"

namespace gradfuse::target {

/// The table is read only if a pass asks for it.
class Context : public TargetContext {
public:
  Context(const TargetContext &context, TargetKind kind) : TargetContext(context), kind(kind) {}
  const OpTable &table() const;
  bool isAscend() const { return kind == TargetKind::Ascend; }

  const TargetKind kind;

private:
  mutable std::optional<OpTable> table_;
};

// Rewrite/
void makeDepthwise(Graph &graph, const Context &context);
void makeInferGrad(Graph &graph, const Context &context);
void splitNormalizations(Graph &graph, const Context &context);
void splitUnfusedNormalizations(Graph &graph, const Context &context);
void densifyCrossEntropy(Graph &graph, const Context &context);
void swapProducts(Graph &graph, const Context &context);
void foldBiases(Graph &graph, const Context &context);
void keepChannelRank(Graph &graph, const Context &context);
void flattenTuples(Graph &graph, const Context &context);
void finishLibraryKernels(Graph &graph, const Context &context);

// Select/
void selectPrecision(Graph &graph, const Context &context);
void cancelPairs(Graph &graph, const Context &context);
void selectLayouts(Graph &graph, const Context &context);
void cleanPadding(Graph &graph, const Context &context);

// Ref/
void writeBackRefs(Graph &graph, const Context &context);
void splitTransData(Graph &graph, const Context &context);
void convertByTranspose(Graph &graph, const Context &context);
void reportConversions(Graph &graph, const Context &context);

/// Replaces each node that `matches` by the results of `rewrite`, and then drops dead nodes. A
/// graph without a match is not copied. `rewrite` is called right after `matches` for that node.
void rewriteWhere(Graph &graph, llvm::function_ref<bool(const Node &)> matches,
                  llvm::function_ref<Exprs(Rewriter &, const Node &)> rewrite);

void reportPrecision(const Node &node, std::string choice, const Context &context);
/// The node's operation on the AI CPU. The choice is reported.
Operation movedToAiCpu(const Node &node, const Context &context);
/// Does that to each node that `applies` and has no row for its types as they are.
void moveToAiCpuWithoutRow(Graph &graph, const Context &context,
                           llvm::function_ref<bool(const Node &)> applies);

} // namespace gradfuse::target
