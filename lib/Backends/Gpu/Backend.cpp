// An NVIDIA GPU: MindSpore's operators in the default format with AKG's `cuda` process, or the
// training step as CUDA.
#include "AkgRules.h"

#include "CodeGen.h"
#include "Facts.h"
#include "Rewrite/Rewrites.h"
#include "gradfuse/Backends/Backends.h"
#include "gradfuse/Backends/MindSpore.h"
#include "gradfuse/Transforms/Transforms.h"

namespace gradfuse {
namespace {

target::OpTable makeNativeOpTable(const TargetOptions &options) {
  static const target::OpTable channelsLast(
#include "GpuOps.inc"
  );
  return (options.level > 0 ? target::OpTable(channelsLast) : target::OpTable()).withFallbackRows();
}

Backend nativeBackendBeside(Backend backend) {
  using namespace target;
  static constexpr std::array rewritePasses{
      keepChannelRankPass.fromLevel(1),
      swapProductsPass,
      TargetPass{"fold-biases", "makes a product and its bias one op", cuda::foldBiases, 1},
      TargetPass{"simplify-masks", "makes attention's masks causal or smaller",
                 [](Graph &graph, const TargetContext &) { simplifyAttentionMasks(graph); }, 1},
      TargetPass{"pad-classes", "gives logits a width that suits the tensor cores",
                 cuda::padClasses, 2},
      sparseRowsPass};
  static constexpr std::array selectPasses{
      selectPrecisionPass,
      TargetPass{"sink-casts", "moves elements as 16-bit floats, and widens them afterwards",
                 cuda::sinkCasts, 1},
      cancelPairsPass, selectLayoutsPass.fromLevel(1)};
  static constexpr std::array refPasses{
      writeBackPass, convertByTransposePass, reportConversionsPass,
      TargetPass{"wrap-attention", "makes the transposes around attention its strides",
                 cuda::wrapAttention, 1}};
  backend.codegen = Codegen::Native;
  backend.facts = cuda::nativeFacts;
  backend.widensConvolutions = false;
  backend.largestFreeWideResult = 1 << 19;
  backend.attendsInFloat16 = true;
  backend.poolsInBFloat16 = true;
  backend.makeOpTable = makeNativeOpTable;
  backend.rewritePasses = rewritePasses;
  backend.selectPasses = selectPasses;
  backend.refPasses = refPasses;
  backend.fusion = nativeRules();
  backend.fusion.hasParallelFusion = true;
  backend.library = nullptr;
  backend.source = &cuda::cudaWriter;
  return backend;
}

} // namespace

std::vector<Backend> makeGpuBackends() {
  using namespace target;
  static constexpr std::array rewritePasses{wrapIndicesPass};
  static constexpr std::array selectPasses{selectPrecisionPass, cancelPairsPass};
  static constexpr std::array refPasses{writeBackPass, convertByTransposePass,
                                        reportConversionsPass};
  const Backend akg{
      .kind = TargetKind::Gpu,
      .codegen = Codegen::Akg,
      .facts = {.alignment = 256,
                .launchSeconds = 5e-6,
                .bytesPerSecond = 9e11,
                .flopsPerSecond = 1e14,
                .onChipBytes = 96 * kibibyte,
                .cores = 80},
      .makeOpTable = [](const TargetOptions &) { return OpTable().withFallbackRows(); },
      .rewritePasses = rewritePasses,
      .selectPasses = selectPasses,
      .refPasses = refPasses,
      .fusion = gpu::akgRules(),
      .akg = gpu::akgRules(),
      .library = &mindSporeLibrary()};

  return {akg, nativeBackendBeside(akg)};
}

} // namespace gradfuse
