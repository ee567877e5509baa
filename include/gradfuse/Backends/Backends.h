// The back ends of each target in Targets.def.
#pragma once

#include "gradfuse/Target/Backend.h"

namespace gradfuse {

/// Without `codegen`, the target's default. Refuses a code generator that the target lacks.
const Backend &backendOf(TargetKind target, std::optional<Codegen> codegen = std::nullopt);
/// The header must name a target.
const Backend &backendOf(const GraphHeader &header);

/// The passes that any back end has in one of its lists, each name once and in running order.
std::vector<TargetPass> passesOfAllBackends(TargetPasses Backend::*list);

// Each folder of lib/Backends defines one of these. It gives a back end for each code generator of
// the target, the default first.
#define GRADFUSE_TARGET(kind, ...) std::vector<Backend> make##kind##Backends();
#include "gradfuse/IR/Targets.def"
#undef GRADFUSE_TARGET

} // namespace gradfuse
