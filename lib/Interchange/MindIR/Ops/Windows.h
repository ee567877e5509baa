// What convolutions, pools and other ops over windows share.
#pragma once

#include "Common/Sliding.h"
#include "MindIR/Call.h"

namespace gradfuse::mindir {

/// The 2 of AdaptiveAvgPool2D or UpsampleBilinear2D, which is also the default.
std::int64_t spatialRankOf(const Call &call);

/// "pad", "same" or "valid".
std::string_view paddingMode(const Setting &setting);

/// Pads as the mode says, over an input of that spatial size. For "pad" the node's attributes give
/// the amounts.
void applyPadding(Sliding &sliding, const Call &call, std::string_view mode, IntsRef inputSize);

} // namespace gradfuse::mindir
