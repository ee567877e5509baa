// The target's stages as lists of passes, and its verifier.
#include "Passes.h"
#include "Table/Kernel.h"

#include "gradfuse/Support/Error.h"

namespace gradfuse {
namespace target {
namespace {

using GraphPass = void (*)(Graph &graph, const Context &context);

void runWithBlocks(GraphPass pass, Graph &graph, const Context &context) {
  transformBlocks(graph, [&](Graph &block) { runWithBlocks(pass, block, context); });
  pass(graph, context);
}

template <GraphPass Run> void onAnyTarget(Graph &graph, const TargetContext &context) {
  runWithBlocks(Run, graph, Context(context, graph.header.target.value_or(TargetKind::Ascend)));
}

template <GraphPass Run> void onAscend(Graph &graph, const TargetContext &context) {
  if (graph.header.target == TargetKind::Ascend)
    onAnyTarget<Run>(graph, context);
}

/// For the targets that have more than the default format.
template <GraphPass Run> void withLayouts(Graph &graph, const TargetContext &context) {
  if (graph.header.target == TargetKind::Ascend ||
      (graph.header.target == TargetKind::Cpu && context.options.level > 0))
    onAnyTarget<Run>(graph, context);
}

std::string signatureOf(const Kernel &kernel) {
  std::string text = "(";
  for (std::size_t slot = 0; slot < kernel.types.size(); ++slot) {
    text += slot == kernel.operandCount() ? ") -> (" : slot > 0 ? ", " : "";
    text += toString(kernel.types[slot]);
  }
  return text + ")";
}

/// An edge has one type, which both ends see. So edges agree if each kernel has a row for its
/// types.
void verifyRows(const Graph &graph, const OpTable &table) {
  RowCache<bool> lacking(graph);
  for (const Node &node : graph.nodes()) {
    if (needsRow(node) && lacking.get(node, [&] { return lacksRow(graph, node, table); }))
      fail("{}: the op table has no row for {}; a dump needs the --precision, -O and --op-info "
           "that made it",
           describe(node), signatureOf(Kernel(graph, node, table)));
    if (node.op == Op::Fused)
      continue;
    for (const Region &block : node.regions)
      verifyRows(*block, table);
  }
}

} // namespace
} // namespace target

llvm::ArrayRef<Pass<TargetContext>> rewritePasses() {
  using namespace target;
  static constexpr auto passes = std::to_array<Pass<TargetContext>>({
      {"depthwise", "makes a convolution with a group for each channel a depthwise one",
       onAscend<makeDepthwise>},
      {"bn-infer-grad", "makes BatchNormGrad of a frozen layer a BNInferGrad",
       onAscend<makeInferGrad>},
      {"split-norms", "splits BatchNorm and LayerNormGrad that will not be fused",
       onAscend<splitNormalizations>},
      {"dense-cross-entropy", "computes sparse cross-entropy from one-hot labels",
       onAscend<densifyCrossEntropy>},
      {"swap-products", "computes a transposed product from swapped operands",
       onAscend<swapProducts>},
      {"fold-biases", "moves a bias into its matrix product", onAscend<foldBiases>},
      {"keep-channel-rank", "keeps reductions and broadcasts of feature maps at rank 4",
       withLayouts<keepChannelRank>},
      {"flatten-tuples", "gives ops with tuple inputs their dyn_input_sizes",
       onAscend<flattenTuples>},
  });
  return passes;
}

llvm::ArrayRef<Pass<TargetContext>> selectPasses() {
  using namespace target;
  static constexpr auto passes = std::to_array<Pass<TargetContext>>({
      {"select-precision", "chooses each kernel's types, and inserts Casts",
       onAnyTarget<selectPrecision>},
      {"cancel-pairs", "removes a TransData, Reshape or Cast that undoes the one before",
       onAnyTarget<cancelPairs>},
      {"select-layouts", "chooses each kernel's formats, and inserts TransData",
       withLayouts<selectLayouts>},
      {"clean-padding", "zeroes padding that would reach a result", onAscend<cleanPadding>},
  });
  return passes;
}

llvm::ArrayRef<Pass<TargetContext>> refPasses() {
  using namespace target;
  static constexpr auto passes = std::to_array<Pass<TargetContext>>({
      {"write-back", "takes in-place results back to their origin, and records the ref pairs",
       onAnyTarget<writeBackRefs>},
      {"split-transdata", "splits each TransData that the device lacks", onAscend<splitTransData>},
      {"transdata-to-transpose", "makes each conversion a Transpose, on gpu and cpu",
       onAnyTarget<convertByTranspose>},
      {"report-conversions", "says in the report why each TransData is there",
       onAscend<reportConversions>},
  });
  return passes;
}

llvm::ArrayRef<Pass<TargetContext>> unfusedPasses() {
  using namespace target;
  static constexpr auto passes = std::to_array<Pass<TargetContext>>({
      {"split-unfused-norms", "splits BatchNorm and LayerNormGrad that were not fused",
       onAscend<splitUnfusedNormalizations>},
      {"finish-library-kernels", "finds a kernel for each op that fusion left without a row",
       onAscend<finishLibraryKernels>},
  });
  return passes;
}

void verifyForTarget(const Graph &graph, const TargetOptions &options) {
  if (graph.header.target)
    target::verifyRows(graph, target::OpTable(*graph.header.target, options));
}

std::string targetSupport(Op op, TargetKind kind) {
  if (op == Op::Constant)
    return "constant";
  if (isView({op}))
    return "view";
  if (kind != TargetKind::Ascend || op == Op::Fused)
    return "kernel";
  if (op == Op::SparseSoftmaxCrossEntropyWithLogits || op == Op::Dropout || op == Op::StopGradient)
    return "rewritten";
  static const target::OpTable table(TargetKind::Ascend, {});
  return table[op].rows.empty() ? "AI CPU" : "AI Core";
}

} // namespace gradfuse
