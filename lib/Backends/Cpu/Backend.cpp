// The host's CPU: convolutions with the channels last, and the training step as C.
#include "Facts.h"

#include "AkgRules.h"
#include "CodeGen.h"
#include "gradfuse/Backends/Backends.h"
#include "gradfuse/Backends/MindSpore.h"

namespace gradfuse {
namespace {

/// At -O0 every tensor stays in the default format.
constexpr int firstLevelWithLayouts = 1;

target::OpTable makeCpuOpTable(const TargetOptions &options) {
  static const target::OpTable channelsLast(
#include "CpuOps.inc"
  );
  return (options.level >= firstLevelWithLayouts ? target::OpTable(channelsLast)
                                                 : target::OpTable())
      .withFallbackRows();
}

} // namespace

std::vector<Backend> makeCpuBackends() {
  using namespace target;
  static constexpr std::array rewritePasses{keepChannelRankPass.fromLevel(firstLevelWithLayouts),
                                            swapProductsPass, sparseRowsPass};
  static constexpr std::array selectPasses{selectPrecisionPass, cancelPairsPass,
                                           selectLayoutsPass.fromLevel(firstLevelWithLayouts)};
  static constexpr std::array refPasses{writeBackPass, convertByTransposePass,
                                        reportConversionsPass};
  Backend native{.kind = TargetKind::Cpu,
                 .codegen = Codegen::Native,
                 .facts = cpuFacts,
                 .makeOpTable = makeCpuOpTable,
                 .rewritePasses = rewritePasses,
                 .selectPasses = selectPasses,
                 .refPasses = refPasses,
                 .fusion = nativeRules(),
                 .akg = cpu::akgRules(),
                 .source = &codegen::cWriter};
  native.fusion.joinsProducts = true;

  // MindSpore's CPU operators take the default format only.
  Backend akg = native;
  akg.codegen = Codegen::Akg;
  akg.makeOpTable = [](const TargetOptions &) { return OpTable().withFallbackRows(); };
  akg.rewritePasses = wrapIndicesPass;
  akg.library = &mindSporeLibrary();
  akg.selectPasses = TargetPasses(selectPasses).drop_back();
  akg.fusion = akg.akg;
  return {native, akg};
}

} // namespace gradfuse
