// Spells options of the import as flags again, for messages.
#include "gradfuse/Interchange/Import.h"

#include "gradfuse/Support/Text.h"

#include <fmt/core.h>
#include <llvm/ADT/StringExtras.h>

namespace gradfuse {

std::string inputShapeFlag(std::string_view name, IntsRef shape) {
  std::vector<std::string> dims;
  for (const std::int64_t dim : shape)
    dims.push_back(std::to_string(dim));
  return shellWord(fmt::format("--input-shape={}:{}", name, llvm::join(dims, "x")));
}

std::string dimFlag(std::string_view name, std::int64_t size) {
  return shellWord(fmt::format("--dim={}:{}", name, size));
}

std::vector<std::string> ImportOptions::inputFlags() const {
  std::vector<std::string> flags;
  for (const auto &[name, shape] : inputShapes)
    flags.push_back(inputShapeFlag(name, shape));
  for (const auto &[name, size] : dims)
    flags.push_back(dimFlag(name, size));
  for (const auto &[name, bound] : values)
    flags.push_back(shellWord(fmt::format("--bind={}={}", name, bound.text)));
  return flags;
}

} // namespace gradfuse
