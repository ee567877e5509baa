// What the user can ask of a target's passes, and what those passes report.
#pragma once

#include "gradfuse/IR/Pass.h"

#include <map>

namespace gradfuse {

enum class WeightLayout : std::uint8_t { Device, Plain };
enum class LayoutSearch : std::uint8_t { Global, Greedy };

struct TargetOptions {
  Precision precision = Precision::Fp32;
  WeightLayout weightLayout = WeightLayout::Device;
  /// By name, the layouts that an earlier entry has given to weights and state.
  std::map<std::string, Layout> settledLayouts;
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

} // namespace gradfuse
