#pragma once

#include "gradfuse/Driver/Pipeline.h"

namespace gradfuse {

/// The text that --explain-fusion, --stats and --time-passes ask for. Empty without those flags.
std::string describeDetails(const CompileOptions &options, const PipelineReport &report);

} // namespace gradfuse
