#include "Report.h"

#include "gradfuse/Driver/Adapters.h"
#include "gradfuse/Driver/CompileFlags.h"
#include "gradfuse/Driver/Source.h"
#include "gradfuse/Plan/Plan.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/File.h"
#include "gradfuse/Support/JsonWriter.h"

#include <llvm/ADT/STLExtras.h>
#include <nlohmann/json.hpp>

#include <cmath>

namespace gradfuse {

static void countLaunchesInto(const Graph &graph, const DeviceFacts &target, LaunchCounts &counts) {
  TrafficCounter traffic(graph, target);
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
      llvm::for_each(node.regions.front()->nodes(), classify);
    }
    const std::int64_t bytes = traffic.bytesMoved(node);
    counts.all = {counts.all.launches + 1, counts.all.bytes + bytes};
    if (!contracts)
      counts.memoryBound = {counts.memoryBound.launches + 1, counts.memoryBound.bytes + bytes};
  }
}

LaunchCounts countLaunches(const Graph &graph, const DeviceFacts &target) {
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

static void writeConversion(JsonWriter &json, const TargetReport::Conversion &conversion) {
  json.object([&] {
    json.key("bytes").value(conversion.bytes);
    json.key("from").value(conversion.from);
    json.key("reason").value(conversion.reason);
    json.key("tensor").value(conversion.tensor);
    json.key("to").value(conversion.to);
  });
}

static void writeChoice(JsonWriter &json, const TargetReport::PrecisionChoice &choice) {
  json.object([&] {
    json.key("choice").value(choice.choice);
    json.key("node").value(choice.node);
    json.key("op").value(choice.op);
  });
}

void writeReport(const CompileSummary &summary, const CompileOptions &options, TextSink sink) {
  const TargetReport &target = summary.passes.target;
  std::int64_t convertedBytes = 0;
  for (const TargetReport::Conversion &conversion : target.conversions)
    convertedBytes += conversion.bytes;

  JsonWriter json(sink);
  json.object([&] {
    if (const std::vector<Adapter> &adapters = summary.passes.training.adapters; !adapters.empty())
      json.key("adapters").arrayOf(adapters, [&](auto &each) {
        json.document(adapterToJson(each));
      });
    json.key("after_fusion").document(launchesToJson(summary.afterFusion));
    json.key("arena_bytes").value(summary.arenaBytes);
    json.key("before_fusion").document(launchesToJson(summary.beforeFusion));
    json.key("codegen").value(codegenName(summary.codegen));
    json.key("conversions").arrayOf(target.conversions, [&](auto &each) {
      writeConversion(json, each);
    });
    json.key("converted_bytes").value(convertedBytes);
    json.key("distinct_fused_kernels").value(summary.distinctFusedKernels);
    json.key("opt_level").value(summary.level);
    json.key("peak_live_bytes").value(summary.peakLiveBytes);
    json.key("precision").value(precisionName(summary.precision));
    json.key("precision_choices").arrayOf(target.precisionChoices, [&](auto &each) {
      writeChoice(json, each);
    });
    if (const std::optional<BudgetReport> &budget = summary.passes.budget)
      json.key("recomputation")
          .document({{"added_launches", budget->addedLaunches},
                     {"added_time_percent", std::lround(100 * budget->addedTime)},
                     {"unbounded_arena_bytes", budget->unboundedBytes}});
    json.key("scratch_bytes").value(summary.memory.scratch);
    json.key("source").document(sourceToJson(options));
    json.key("target").value(targetName(summary.target));
    json.key("total_bytes").value(summary.memory.total);
    json.key("variables").list(summary.passes.training.variables);
    json.key("weight_bytes").value(summary.weightBytes);
  });
}

void readReport(const std::string &folder, llvm::function_ref<void(const Json &)> read) {
  const std::string path = plainOrCompressed(joinPath(folder, folder::report));
  const Bytes file = mapFile(path);
  withContext([&]() -> const std::string & { return path; }, [&] { readJson(file.view(), read); });
}

} // namespace gradfuse
