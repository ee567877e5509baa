#include "gradfuse/Backends/Backends.h"

#include <llvm/ADT/STLExtras.h>

#include <array>

namespace gradfuse {

const Backend &backendOf(TargetKind target) {
  static const std::array backends{
#define GRADFUSE_TARGET(kind, name, process) make##kind##Backend(),
#include "gradfuse/IR/Targets.def"
#undef GRADFUSE_TARGET
  };
  return backends[static_cast<std::size_t>(target)];
}

std::vector<TargetPass> passesOfAllBackends(TargetPasses Backend::*list) {
  std::vector<TargetPass> all;
  for (const TargetKind target : allTargets()) {
    // Backwards, so that a new pass goes right before the one that follows it in its own list.
    auto next = all.end();
    for (const TargetPass &pass : llvm::reverse(backendOf(target).*list)) {
      const auto known =
          llvm::find_if(all, [&](const TargetPass &other) { return other.name == pass.name; });
      next = known != all.end() ? known : all.insert(next, pass);
    }
  }
  return all;
}

} // namespace gradfuse
