// The fuse stage: expands composite ops, lowers to device shapes, clusters and splits.
#pragma once

#include "gradfuse/IR/NodeKinds.h"
#include "gradfuse/IR/Pass.h"
#include "gradfuse/Target/Backend.h"

namespace gradfuse {

struct FusionOptions {
  /// 0 to 3, from -O.
  int level = 2;
  /// MindSpore's flag string.
  std::string graphKernelFlags;
  bool explain = false;
  const Backend *backend = nullptr;
};

struct FusionReport {
  /// Under `explain`: a line for each edge that was left unfused.
  std::vector<std::string> unfusedEdges;
};

using FusionContext = PassContext<FusionOptions, FusionReport>;

llvm::ArrayRef<Pass<FusionContext>> fusePasses();

/// Counts the bytes that the launches of a graph read and write. Data that does not fit on chip
/// counts each time that it is read.
class TrafficCounter {
public:
  TrafficCounter(const Graph &graph, const DeviceFacts &target)
      : graph_(graph), target_(target), kinds_(graph) {}

  std::int64_t bytesMoved(const Node &node);

private:
  struct Cost {
    /// Of a fused kernel that is one loop nest.
    std::optional<std::int64_t> total;
    /// Of any other, beyond reading each operand and writing each result once.
    std::int64_t reread = 0;
  };

  const Graph &graph_;
  const DeviceFacts &target_;
  KindCache<Cost> kinds_;
};

/// Whether the op can become part of a fused kernel on that target, at the default level.
bool isFusible(Op op, TargetKind target);

} // namespace gradfuse
