// Ops with the data format NHWC. They are imported as NCHW, between transposes.
#pragma once

#include "MindIR/Call.h"

namespace gradfuse::mindir {

bool hasChannelsLast(const Call &call);
Value importChannelsLast(const Call &call);

} // namespace gradfuse::mindir
