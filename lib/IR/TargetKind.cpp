#include "gradfuse/IR/TargetKind.h"

#include <array>

namespace gradfuse {

namespace {

struct TargetNames {
  std::string_view name, process;
};

constexpr std::array targetNames{
#define GRADFUSE_TARGET(kind, name, process) TargetNames{name, process},
#include "gradfuse/IR/Targets.def"
#undef GRADFUSE_TARGET
};

} // namespace

llvm::ArrayRef<TargetKind> allTargets() {
  static constexpr std::array kinds{
#define GRADFUSE_TARGET(kind, name, process) TargetKind::kind,
#include "gradfuse/IR/Targets.def"
#undef GRADFUSE_TARGET
  };
  return kinds;
}

std::string_view targetName(TargetKind target) {
  return targetNames[static_cast<std::size_t>(target)].name;
}

std::string_view processName(TargetKind target) {
  return targetNames[static_cast<std::size_t>(target)].process;
}

std::optional<TargetKind> parseTarget(std::string_view name) {
  for (const TargetKind target : allTargets())
    if (name == targetName(target) || name == processName(target))
      return target;
  return std::nullopt;
}

std::string_view codegenName(Codegen codegen) { return codegen == Codegen::Akg ? "akg" : "native"; }

std::optional<Codegen> parseCodegen(std::string_view name) {
  for (const Codegen codegen : {Codegen::Akg, Codegen::Native})
    if (name == codegenName(codegen))
      return codegen;
  return std::nullopt;
}

std::string_view mathLibraryName(MathLibrary library) {
  return library == MathLibrary::Builtin ? "builtin" : "onednn";
}

std::optional<MathLibrary> parseMathLibrary(std::string_view name) {
  for (const MathLibrary library : {MathLibrary::Builtin, MathLibrary::OneDnn})
    if (name == mathLibraryName(library))
      return library;
  return std::nullopt;
}

std::string_view precisionName(Precision precision) {
  return precision == Precision::Fp32 ? "fp32" : precision == Precision::Mixed ? "mixed" : "bf16";
}

std::optional<Precision> parsePrecision(std::string_view name) {
  for (const Precision precision : {Precision::Fp32, Precision::Mixed, Precision::Bf16})
    if (name == precisionName(precision))
      return precision;
  return std::nullopt;
}

} // namespace gradfuse
