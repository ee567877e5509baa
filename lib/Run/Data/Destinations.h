// The files that a run writes are checked before its first step, so that a long run is not lost
// at its end, and costs no other file.
#pragma once

#include "Data/Checkpoint.h"

namespace gradfuse {

/// Refuses a destination that cannot be written, or that is another one, or one of the files `read`
/// or a part of the folder. A checkpoint may replace the folder's weights. It, or the trained
/// weights, may replace a checkpoint of `start` if all of that is saved again.
void checkDestinations(const RunOptions &options, const StepInterface &step,
                       const StartingState &start, std::vector<std::string> read);

} // namespace gradfuse
