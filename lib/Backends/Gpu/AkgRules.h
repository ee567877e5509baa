#pragma once

#include "gradfuse/Target/FusionRules.h"

namespace gradfuse::target::gpu {

/// What AKG takes in a kernel for the process `cuda`.
FusionRules akgRules();

} // namespace gradfuse::target::gpu
