#include "gradfuse/Backends/Backends.h"

#include "gradfuse/Support/Error.h"

#include <llvm/ADT/STLExtras.h>

#include <array>

namespace gradfuse {

static llvm::ArrayRef<Backend> backendsOf(TargetKind target) {
  static const std::array backends{
#define GRADFUSE_TARGET(kind, ...) make##kind##Backends(),
#include "gradfuse/IR/Targets.def"
#undef GRADFUSE_TARGET
  };
  return backends[static_cast<std::size_t>(target)];
}

const Backend &backendOf(TargetKind target, std::optional<Codegen> codegen) {
  for (const Backend &backend : backendsOf(target))
    if (backend.codegen == codegen.value_or(backend.codegen))
      return backend;
  fail("--codegen={} cannot apply: --target={} has only --codegen={}", codegenName(*codegen),
       targetName(target), codegenName(backendsOf(target).front().codegen));
}

const Backend &backendOf(const GraphHeader &header) {
  ensure(header.target.has_value(), "a graph that is compiled has a target");
  return backendOf(*header.target, header.codegen);
}

static void mergePasses(TargetPasses passes, std::vector<TargetPass> &all) {
  // Backwards, so that a new pass goes right before the one that follows it in its own list.
  auto next = all.end();
  for (const TargetPass &pass : llvm::reverse(passes)) {
    const auto known =
        llvm::find_if(all, [&](const TargetPass &other) { return other.name == pass.name; });
    next = known != all.end() ? known : all.insert(next, pass);
  }
}

std::vector<TargetPass> passesOfAllBackends(TargetPasses Backend::*list) {
  std::vector<TargetPass> all;
  for (const TargetKind target : allTargets())
    for (const Backend &backend : backendsOf(target))
      mergePasses(backend.*list, all);
  return all;
}

} // namespace gradfuse
