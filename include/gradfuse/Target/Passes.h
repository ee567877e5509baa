// The passes that several back ends list. They know a device only through its op table.
#pragma once

#include "gradfuse/IR/Rewriter.h"
#include "gradfuse/Target/Backend.h"
#include "gradfuse/Target/OpTable.h"
#include "gradfuse/Transforms/Transforms.h"

namespace gradfuse::target {

class TargetContext : public PassContext<TargetOptions, TargetReport> {
public:
  TargetContext(const PassContext &context, const Backend &backend)
      : PassContext(context), backend(backend) {}

  /// The back end's op table, which is made when a pass first asks for it.
  const OpTable &table() const;

  const Backend &backend;

private:
  mutable std::optional<OpTable> table_;
};

void keepChannelRank(Graph &graph, const TargetContext &context);
inline constexpr TargetPass keepChannelRankPass{
    "keep-channel-rank", "keeps reductions and broadcasts of feature maps at rank 4",
    keepChannelRank};

inline constexpr TargetPass swapProductsPass{
    "swap-products", "turns the transpose of a product into a product",
    [](Graph &graph, const TargetContext &) { swapTransposedProducts(graph); }, 1};
inline constexpr TargetPass sparseRowsPass{
    "sparse-rows", "updates only the rows of an embedding that were looked up",
    [](Graph &graph, const TargetContext &) { updateRowsSparsely(graph); }, 2};

/// Makes the sum of a matrix product and a row one op, if `wants` that sum.
void foldBiasesIntoProducts(Graph &graph, llvm::function_ref<bool(const Node &)> wants);

/// For a device whose kernels take any type: under mixed precision, products read float16.
void halveProducts(Graph &graph, const TargetContext &context);
inline constexpr TargetPass selectPrecisionPass{
    "select-precision", "chooses each kernel's types, and inserts Casts", halveProducts};

void cancelPairs(Graph &graph, const TargetContext &context);
inline constexpr TargetPass cancelPairsPass{
    "cancel-pairs", "removes a TransData, Reshape or Cast that undoes the one before", cancelPairs};

void selectLayouts(Graph &graph, const TargetContext &context);
inline constexpr TargetPass selectLayoutsPass{
    "select-layouts", "chooses each kernel's formats, and inserts TransData", selectLayouts};

void writeBackRefs(Graph &graph, const TargetContext &context);
inline constexpr TargetPass writeBackPass{
    "write-back", "takes in-place results back to their origin, and records the ref pairs",
    writeBackRefs};

void convertByTranspose(Graph &graph, const TargetContext &context);
inline constexpr TargetPass convertByTransposePass{
    "transdata-to-transpose", "makes each conversion a Transpose, where there is no TransData",
    convertByTranspose};

void reportConversions(Graph &graph, const TargetContext &context);
inline constexpr TargetPass reportConversionsPass{
    "report-conversions", "says in the report why each TransData is there", reportConversions};

} // namespace gradfuse::target
