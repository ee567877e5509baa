#include "Report.h"

#include "Run/Source.h"
#include "gradfuse/Plan/Plan.h"
#include "gradfuse/Support/Json.h"

#include <nlohmann/json.hpp>

namespace gradfuse {

static void countLaunchesInto(const Graph &graph, const TargetInfo &target, LaunchCounts &counts) {
  for (const Node &node : graph.nodes()) {
    if (node.op == Op::If || node.op == Op::While) {
      for (const Region &block : node.regions)
        countLaunchesInto(*block, target, counts);
      continue;
    }
    if (!isLaunch(node))
      continue;
    bool contracts = false;
    const auto classify = [&](const Node &part) {
      contracts |= opInfo(part.op).kind == OpKind::Contraction;
      counts.transData += part.op == Op::TransData ? 1 : 0;
    };
    classify(node);
    if (node.op == Op::Fused) {
      ++counts.fused;
      std::for_each(node.regions.front()->nodes().begin(), node.regions.front()->nodes().end(),
                    classify);
    }
    const std::int64_t bytes = bytesMoved(graph, node, target);
    counts.all = {counts.all.launches + 1, counts.all.bytes + bytes};
    if (!contracts)
      counts.memoryBound = {counts.memoryBound.launches + 1, counts.memoryBound.bytes + bytes};
  }
}

LaunchCounts countLaunches(const Graph &graph, const TargetInfo &target) {
  LaunchCounts counts;
  countLaunchesInto(graph, target, counts);
  return counts;
}

static Json launchesToJson(const LaunchCounts &counts) {
  return {{"launches", counts.all.launches},
          {"bytes", counts.all.bytes},
          {"memory_bound_launches", counts.memoryBound.launches},
          {"memory_bound_bytes", counts.memoryBound.bytes},
          {"fused", counts.fused},
          {"transdata", counts.transData}};
}

std::string writeReport(const CompileSummary &summary, const CompileOptions &options) {
  Json conversions = Json::array();
  std::int64_t convertedBytes = 0;
  for (const TargetReport::Conversion &each : summary.passes.target.conversions) {
    conversions.push_back({{"tensor", each.tensor},
                           {"from", each.from},
                           {"to", each.to},
                           {"reason", each.reason},
                           {"bytes", each.bytes}});
    convertedBytes += each.bytes;
  }
  Json choices = Json::array();
  for (const TargetReport::PrecisionChoice &each : summary.passes.target.precisionChoices)
    choices.push_back({{"node", each.node}, {"op", each.op}, {"choice", each.choice}});

  Json report;
  report["target"] = targetInfo(summary.target).name;
  report["precision"] = summary.precision == Precision::Mixed ? "mixed" : "fp32";
  report["opt_level"] = summary.level;
  report["source"] = sourceToJson(options);
  report["variables"] = summary.passes.autodiff.variables;
  report["before_fusion"] = launchesToJson(summary.beforeFusion);
  report["after_fusion"] = launchesToJson(summary.afterFusion);
  report["distinct_fused_kernels"] = summary.distinctFusedKernels;
  report["conversions"] = std::move(conversions);
  report["converted_bytes"] = convertedBytes;
  report["precision_choices"] = std::move(choices);
  report["arena_bytes"] = summary.arenaBytes;
  report["peak_live_bytes"] = summary.peakLiveBytes;
  report["weight_bytes"] = summary.weightBytes;
  return layOutJson(report, 2);
}

} // namespace gradfuse
