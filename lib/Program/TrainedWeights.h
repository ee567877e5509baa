// People save checkpoints over a folder's weights, and a build then compiles into it again.
#pragma once

#include "gradfuse/Support/Diagnostics.h"
#include "gradfuse/Tensor/Safetensors.h"

namespace gradfuse {

/// The metadata of weights that `compile` wrote. No other writer passes it on.
Metadata markOfFirstWeights();

/// If the weights in a compiled folder have no such mark and are not `next`, which are about to
/// replace them, gives them a second name that no compilation touches, and says so.
void keepTrainedWeights(const std::string &folder, const LiteralMap &next,
                        const Diagnostics &diagnostics);

} // namespace gradfuse
