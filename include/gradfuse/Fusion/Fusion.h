// The fuse stage: expands composite ops, lowers to device shapes, clusters and splits.
#pragma once

#include "gradfuse/IR/Pass.h"

namespace gradfuse {

struct FusionOptions {
  /// 0 to 3, from -O.
  int level = 2;
  /// MindSpore's flag string.
  std::string graphKernelFlags;
  bool explain = false;
};

struct FusionReport {
  /// Under `explain`: a line for each edge that was left unfused.
  std::vector<std::string> unfusedEdges;
};

using FusionContext = PassContext<FusionOptions, FusionReport>;

llvm::ArrayRef<Pass<FusionContext>> fusePasses();

/// The bytes that one launch reads and writes. Data that does not fit on chip counts each time
/// that it is read.
std::int64_t bytesMoved(const Graph &graph, const Node &node, const TargetInfo &target);

/// Whether the op can become part of a fused kernel on that target, at the default level.
bool isFusible(Op op, TargetKind target);

} // namespace gradfuse
