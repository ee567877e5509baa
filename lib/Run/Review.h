// What a run refuses in its flags, and what it tells the user about its data and its step.
#pragma once

#include "Data/Feed.h"

namespace gradfuse {

/// Whether there is --validate, but no data to train on.
bool onlyValidates(const RunOptions &options);

void checkRunOptions(const RunOptions &options);

/// Tells of tensors that are unused, converted or repeated, and of rows that are dropped.
void reviewInputs(const StepInterface &step, const Feed &feed, const GivenTensors &given,
                  const RunOptions &options, const Diagnostics &diagnostics);

void warnIfScoredInTrainingMode(const StepInterface &step, const RunOptions &options,
                                const Diagnostics &diagnostics);

/// Tells of gradients that --accumulate has not yet put into an update.
void noteUnfinishedCycle(const Executable &executable, const Diagnostics &diagnostics);

} // namespace gradfuse
