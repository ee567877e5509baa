#pragma once

#include "gradfuse/Driver/Compile.h"
#include "gradfuse/Support/Json.h"
#include "gradfuse/Support/TextStream.h"

namespace gradfuse {

LaunchCounts countLaunches(const Graph &graph, const DeviceFacts &target);

/// Writes report.json. It holds no timing, so that the same input gives the same bytes.
void writeReport(const CompileSummary &summary, const CompileOptions &options, TextSink sink);

/// Gives a folder's report to `read`. Errors name the file.
void readReport(const std::string &folder, llvm::function_ref<void(const Json &)> read);

} // namespace gradfuse
