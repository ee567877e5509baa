#include "CodeGen.h"

#include "CpuChoice.h"

#include <llvm/ADT/StringExtras.h>

namespace gradfuse {

std::optional<CpuKind> parseCpuKind(std::string_view name) {
  for (std::size_t index = 1; index < codegen::cpuChoices.size(); ++index)
    if (codegen::cpuChoices.at(index).name == name)
      return static_cast<CpuKind>(index);
  return std::nullopt;
}

std::string symbolPrefixFrom(std::string_view text) {
  constexpr std::size_t longest = 200; // File names add to it.
  std::string name = text.empty() ? "model" : llvm::isAlpha(text.front()) ? "" : "model_";
  for (const char letter : text)
    name += llvm::isAlnum(letter) ? letter : '_';
  return name.substr(0, longest);
}

} // namespace gradfuse
