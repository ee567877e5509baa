// The padding of convolutions and pools.
#pragma once

#include "Common/Sliding.h"
#include "MindIR/Call.h"

namespace gradfuse::mindir {

/// "pad", "same" or "valid".
std::string_view paddingMode(const Setting &setting);

/// Pads as the mode says, over an input of that spatial size. For "pad" the node's attributes give
/// the amounts.
void applyPadding(Sliding &sliding, const Call &call, std::string_view mode, IntsRef inputSize);

} // namespace gradfuse::mindir
