// `gradfuse run`: executes a compiled folder, a model or a lone kernel.
#pragma once

#include "gradfuse/Import/Onnx.h"

namespace gradfuse {

struct RunOptions {
  std::string path;
  /// Files; empty when not given.
  std::string inputs, outputs, loadWeights, saveWeights;
  std::optional<std::int64_t> steps, epochs;
  bool shuffle = false;
  std::int64_t seed = 0;
  std::vector<std::string> collect;
  bool accuracy = false;
  /// For a model.
  ImportOptions import;
};

struct StepProgress {
  std::int64_t step = 0, steps = 0;
  std::optional<double> loss;
};

struct RunSummary {
  std::int64_t steps = 0;
  std::optional<double> loss, accuracy;
};

RunSummary run(const RunOptions &options, const Diagnostics &diagnostics,
               const std::function<void(const StepProgress &)> &onStep);

} // namespace gradfuse
