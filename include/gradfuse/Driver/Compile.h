// `gradfuse compile`: from a file to an output folder.
#pragma once

#include "gradfuse/Driver/Pipeline.h"
#include "gradfuse/Program/Memory.h"

#include <set>

namespace gradfuse {

/// Some kernel launches, and the bytes that they read and write.
struct Traffic {
  std::int64_t launches = 0, bytes = 0;
};

/// What one step of a graph launches. A kernel in a region counts once.
struct LaunchCounts {
  Traffic all;
  /// Without the kernels that hold a matrix product or convolution.
  Traffic memoryBound;
  std::int64_t fused = 0;
  /// Those inside fused kernels included.
  std::int64_t transData = 0;
};

/// The launches and the passes are those of the first entry.
struct CompileSummary {
  /// The name of each entry.
  std::vector<std::string> entries;
  TargetKind target = defaultTarget;
  Codegen codegen = Codegen::Akg;
  Precision precision = Precision::Fp32;
  int level = 0;
  LaunchCounts beforeFusion, afterFusion;
  /// The ops of the launches that no operator of the vendor's library computes.
  std::set<std::string_view> opsWithoutCall;
  /// The float tensors of the model's file that became constants.
  std::int64_t storedConstants = 0;
  std::int64_t distinctFusedKernels = 0;
  std::int64_t arenaBytes = 0, peakLiveBytes = 0, weightBytes = 0;
  MemoryUse memory;
  PipelineReport passes;
};

/// 1 for bad input, 2 for a failed comparison, 3 for anything else.
int exitStatusOf(const std::exception &error);

/// If this throws, an earlier output in `folder` is as it was.
CompileSummary compile(const std::string &path, const std::string &folder, CompileOptions options,
                       const Diagnostics &diagnostics);

/// The same for a graph in memory, whose header names its target.
CompileSummary compile(Graph graph, const std::string &folder, const CompileOptions &options,
                       const Diagnostics &diagnostics);

} // namespace gradfuse
