// Huawei's Ascend 910: library kernels in blocked formats, and AKG's `aicore` process.
#include "Ascend.h"

#include "gradfuse/Backends/Backends.h"
#include "gradfuse/Backends/MindSpore.h"
#include "gradfuse/Target/NodeRows.h"

namespace gradfuse {
namespace target::ascend {
namespace {

constexpr auto rewritePasses = std::to_array<TargetPass>({
    {"depthwise", "makes a convolution with a group for each channel a depthwise one",
     makeDepthwise},
    {"bn-infer-grad", "makes BatchNormGrad of a frozen layer a BNInferGrad", makeInferGrad},
    {"split-norms", "splits BatchNorm and LayerNormGrad that will not be fused",
     splitNormalizations},
    {"dense-cross-entropy", "computes sparse cross-entropy from one-hot labels",
     densifyCrossEntropy},
    {"swap-products", "computes a transposed product from swapped operands",
     [](Graph &graph, const TargetContext &) {
       swapTransposedProducts(graph, {Op::MatMul, Op::BatchMatMul});
     }},
    {"fold-biases", "moves a bias into its matrix product", foldBiases},
    {wrapIndicesPass.name, wrapIndicesPass.summary, wrapIndicesInInt32},
    keepChannelRankPass,
    {"flatten-tuples", "gives ops with tuple inputs their dyn_input_sizes", flattenTuples},
});

constexpr auto selectPasses = std::to_array<TargetPass>({
    {selectPrecisionPass.name, selectPrecisionPass.summary, selectPrecision},
    cancelPairsPass,
    selectLayoutsPass,
    {"clean-padding", "zeroes padding that would reach a result", cleanPadding},
});

constexpr auto refPasses = std::to_array<TargetPass>({
    writeBackPass,
    {"split-transdata", "splits each TransData that the device lacks", splitTransData},
    reportConversionsPass,
});

constexpr auto unfusedPasses = std::to_array<TargetPass>({
    {"split-unfused-norms", "splits BatchNorm and LayerNormGrad that were not fused",
     splitUnfusedNormalizations},
    {"finish-library-kernels", "finds a kernel for each op that fusion left without a row",
     finishLibraryKernels},
});

constexpr auto planPasses = std::to_array<TargetPass>({
    {"place-expanded-ops", "moves each new op without a row to the AI CPU",
     [](Graph &graph, const TargetContext &context) {
       if (graph.header.stage >= Stage::Select)
         moveToAiCpuWithoutRow(graph, context, needsRow);
     }},
});

} // namespace
} // namespace target::ascend

std::vector<Backend> makeAscendBackends() {
  namespace ascend = target::ascend;
  return {{.kind = TargetKind::Ascend,
           .codegen = Codegen::Akg,
           .facts = {.alignment = 512,
                     .spareBytes = 32,
                     .launchSeconds = 5e-6,
                     .bytesPerSecond = 1e12,
                     .flopsPerSecond = 2e14,
                     .onChipBytes = 256 * kibibyte,
                     .cores = 32},
           .mixedPrecisionByDefault = true,
           .multipliesBFloat16 = false,
           .hasBlockedFormats = true,
           .makeOpTable = ascend::makeOpTable,
           .takesOpInfo = true,
           .support = ascend::support,
           .rewritePasses = ascend::rewritePasses,
           .selectPasses = ascend::selectPasses,
           .refPasses = ascend::refPasses,
           .unfusedPasses = ascend::unfusedPasses,
           .planPasses = ascend::planPasses,
           .fusion = ascend::fusionRules(),
           .akg = ascend::akgRules(),
           .library = &target::mindSporeLibrary()}};
}

} // namespace gradfuse
