// The back end of each target in Targets.def.
#pragma once

#include "gradfuse/Target/Backend.h"

namespace gradfuse {

const Backend &backendOf(TargetKind target);

/// The passes that any back end has in one of its lists, each name once and in running order.
std::vector<TargetPass> passesOfAllBackends(TargetPasses Backend::*list);

// Each folder of lib/Backends defines one of these.
#define GRADFUSE_TARGET(kind, name, process) Backend make##kind##Backend();
#include "gradfuse/IR/Targets.def"
#undef GRADFUSE_TARGET

} // namespace gradfuse
