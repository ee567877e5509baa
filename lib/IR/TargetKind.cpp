#include "gradfuse/IR/TargetKind.h"

#include "Spellings.h"

#include <array>

namespace gradfuse {

namespace {

struct TargetNames {
  std::string_view name, process, description;
};

constexpr std::array targetNames{
#define GRADFUSE_TARGET(kind, ...) TargetNames{__VA_ARGS__},
#include "gradfuse/IR/Targets.def"
#undef GRADFUSE_TARGET
};

constexpr std::array<std::string_view, 2> codegenNames{"akg", "native"};
constexpr std::array<std::string_view, 2> mathLibraryNames{"builtin", "onednn"};
constexpr std::array<std::string_view, 3> precisionNames{"fp32", "mixed", "bf16"};

} // namespace

llvm::ArrayRef<TargetKind> allTargets() {
  static constexpr std::array kinds{
#define GRADFUSE_TARGET(kind, ...) TargetKind::kind,
#include "gradfuse/IR/Targets.def"
#undef GRADFUSE_TARGET
  };
  return kinds;
}

std::string_view targetName(TargetKind target) {
  return targetNames[static_cast<std::size_t>(target)].name;
}

std::string_view describeTarget(TargetKind target) {
  return targetNames[static_cast<std::size_t>(target)].description;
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

std::string_view codegenName(Codegen codegen) {
  return codegenNames[static_cast<std::size_t>(codegen)];
}

std::optional<Codegen> parseCodegen(std::string_view name) {
  return findSpelling<Codegen>(codegenNames, name);
}

std::string_view mathLibraryName(MathLibrary library) {
  return mathLibraryNames[static_cast<std::size_t>(library)];
}

std::optional<MathLibrary> parseMathLibrary(std::string_view name) {
  return findSpelling<MathLibrary>(mathLibraryNames, name);
}

std::string_view precisionName(Precision precision) {
  return precisionNames[static_cast<std::size_t>(precision)];
}

std::optional<Precision> parsePrecision(std::string_view name) {
  return findSpelling<Precision>(precisionNames, name);
}

} // namespace gradfuse
