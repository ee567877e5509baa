#pragma once

#include "gradfuse/Target/FusionRules.h"

namespace gradfuse::target::cpu {

/// What AKG takes in a kernel for the process `cpu`.
FusionRules akgRules();

} // namespace gradfuse::target::cpu
