// An NVIDIA GPU: library kernels of any type in the default format, and AKG's `cuda` process.
#include "AkgRules.h"

#include "gradfuse/Backends/Backends.h"
#include "gradfuse/Target/Passes.h"

namespace gradfuse {

Backend makeGpuBackend() {
  using namespace target;
  static constexpr std::array selectPasses{selectPrecisionPass, cancelPairsPass};
  static constexpr std::array refPasses{writeBackPass, convertByTransposePass,
                                        reportConversionsPass};
  return {.kind = TargetKind::Gpu,
          .facts = {.alignment = 256,
                    .launchSeconds = 5e-6,
                    .bytesPerSecond = 9e11,
                    .onChipBytes = 96 * kibibyte,
                    .cores = 80},
          .makeOpTable = [](const TargetOptions &) { return OpTable().withFallbackRows(); },
          .selectPasses = selectPasses,
          .refPasses = refPasses,
          .fusion = gpu::akgRules()};
}

} // namespace gradfuse
