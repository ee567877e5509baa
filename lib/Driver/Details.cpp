#include "gradfuse/Driver/Details.h"

#include <fmt/core.h>
#include <llvm/ADT/MapVector.h>

namespace gradfuse {

std::string describeDetails(const CompileOptions &options, const PipelineReport &report) {
  std::string text;
  for (const std::string &edge : report.fusion.unfusedEdges)
    text += edge + '\n';
  if (options.showStats) {
    const AutodiffReport &rules = report.training.autodiff;
    text +=
        fmt::format("bprop rules expanded: {}\nbprop cache hits: {}\nbprop nodes inferred: {}\n",
                    rules.rulesExpanded, rules.cacheHits, rules.nodesInferred);
  }
  if (options.showTimes) {
    llvm::MapVector<llvm::StringRef, double> totals;
    for (const PassTime &time : report.times)
      totals[time.pass] += time.seconds;
    for (const auto &[pass, seconds] : totals)
      text += fmt::format("{:8.1f} ms  {}\n", seconds * 1000, pass.str());
  }
  return text;
}

} // namespace gradfuse
