// An NVIDIA GPU: library kernels of any type in the default format, and AKG's `cuda` process.
#include "AkgRules.h"

#include "gradfuse/Backends/Backends.h"
#include "gradfuse/Backends/MindSpore.h"

namespace gradfuse {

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
                .onChipBytes = 96 * kibibyte,
                .cores = 80},
      .makeOpTable = [](const TargetOptions &) { return OpTable().withFallbackRows(); },
      .rewritePasses = rewritePasses,
      .selectPasses = selectPasses,
      .refPasses = refPasses,
      .fusion = gpu::akgRules(),
      .akg = gpu::akgRules(),
      .library = &mindSporeLibrary()};

  Backend native = akg;
  native.codegen = Codegen::Native;
  native.rewritePasses = {};
  native.library = nullptr;
  native.fusion = nativeRules();
  native.fusion.hasParallelFusion = true;
  return {akg, native};
}

} // namespace gradfuse
