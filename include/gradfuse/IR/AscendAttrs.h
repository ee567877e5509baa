// The attribute keys that only the ops of Ops/Ascend.def have.
#pragma once

#include "gradfuse/IR/Attrs.h"

namespace gradfuse::attr {

/// BNTrainingUpdate's name for BatchNorm's momentum.
inline constexpr AttrKey<double> factor{"factor"};

} // namespace gradfuse::attr
