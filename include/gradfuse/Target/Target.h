// What a target does to a graph: its own rewrites, the choice of formats and types, and refs.
#pragma once

#include "gradfuse/IR/Pass.h"

namespace gradfuse {

enum class WeightLayout : std::uint8_t { Device, Plain };
enum class LayoutSearch : std::uint8_t { Global, Greedy };

struct TargetOptions {
  bool mixedPrecision = false;
  WeightLayout weightLayout = WeightLayout::Device;
  LayoutSearch layout = LayoutSearch::Global;
  /// Files that extend or override the op table.
  std::vector<std::string> opInfoFiles;
  /// The content of each. It is read once, since a file may be a pipe.
  std::vector<Bytes> opInfoTexts;
  /// 0 to 3, from -O. At 0 nothing will be fused.
  int level = 2;
};

struct TargetReport {
  struct Conversion {
    std::string tensor, from, to, reason;
    /// Read and written.
    std::int64_t bytes = 0;
  };
  struct PrecisionChoice {
    std::string node, op, choice;
  };
  /// Every TransData after the ref stage, those that fusion will absorb included.
  std::vector<Conversion> conversions;
  std::vector<PrecisionChoice> precisionChoices;
};

using TargetContext = PassContext<TargetOptions, TargetReport>;

/// These end the simplify stage.
llvm::ArrayRef<Pass<TargetContext>> rewritePasses();
llvm::ArrayRef<Pass<TargetContext>> selectPasses();
/// Afterwards each in-place write is in Graph::aliases, on every target.
llvm::ArrayRef<Pass<TargetContext>> refPasses();
/// These end the fuse stage, at every level: they see to what fusion left as library kernels.
llvm::ArrayRef<Pass<TargetContext>> unfusedPasses();

/// For a graph after the ref stage or later: every edge agrees in format and type, and every kernel
/// that is not fused has a row in the target's op table.
void verifyForTarget(const Graph &graph, const TargetOptions &options);

/// Where the op runs on the target, in a word or two, for `inspect --ops`.
std::string targetSupport(Op op, TargetKind kind);

} // namespace gradfuse
