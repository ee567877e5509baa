// Finds the back end of a target.
#pragma once

#include "gradfuse/Target/Backend.h"

namespace gradfuse {

const Backend &backendOf(TargetKind target);

} // namespace gradfuse
