#pragma once

#include "gradfuse/Driver/Compile.h"

namespace gradfuse {

LaunchCounts countLaunches(const Graph &graph, const TargetInfo &target);

/// report.json. It holds no timing, so that the same input gives the same bytes.
std::string writeReport(const CompileSummary &summary, const CompileOptions &options);

} // namespace gradfuse
