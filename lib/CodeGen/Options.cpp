#include "gradfuse/CodeGen/CodeGen.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringSwitch.h>

namespace gradfuse {

std::optional<CpuKind> parseCpuKind(std::string_view name) {
  return llvm::StringSwitch<std::optional<CpuKind>>(name)
      .Case("generic", CpuKind::Generic)
      .Case("avx2", CpuKind::Avx2)
      .Case("avx512", CpuKind::Avx512)
      .Case("neon", CpuKind::Neon)
      .Default(std::nullopt);
}

std::string symbolPrefixFrom(std::string_view text) {
  constexpr std::size_t longest = 200; // File names add to it.
  std::string name = text.empty() ? "model" : llvm::isAlpha(text.front()) ? "" : "model_";
  for (const char letter : text)
    name += llvm::isAlnum(letter) ? letter : '_';
  return name.substr(0, longest);
}

} // namespace gradfuse
