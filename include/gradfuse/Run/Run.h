// `gradfuse run`: executes a compiled folder, a model or a lone kernel.
#pragma once

#include "gradfuse/Interchange/Onnx.h"

namespace gradfuse {

enum class Engine : std::uint8_t { Reference, Native };
enum class LrSchedule : std::uint8_t { Linear, Cosine };

struct RunOptions {
  std::string path;
  /// Paths of files; each is empty when it is not given.
  std::string inputs, outputs, saveWeights, saveTrained, saveModel;
  /// Checkpoints to start from. A later one overrides the earlier.
  std::vector<std::string> loadWeights;
  /// .npy files, by the name of the input.
  std::map<std::string, std::string> npyInputs;
  /// A model to compare the first step of a folder with.
  std::string check;
  /// Whether the first step's gradients are compared with finite differences.
  bool checksGradients = false;
  /// Unset means Native for a cpu folder, and Reference for all else.
  std::optional<Engine> engine;
  /// Only the native engine reads these two. Zero threads means one for each core.
  bool profile = false;
  unsigned threads = 0;
  std::optional<std::int64_t> steps, epochs;
  /// How many steps pass between two writes of `saveWeights`.
  std::optional<std::int64_t> saveEvery;
  /// How the learning rate falls, after it has risen for `warmup` updates.
  std::optional<LrSchedule> lrSchedule;
  std::optional<std::int64_t> warmup;
  bool shuffle = false;
  std::int64_t seed = 0;
  std::vector<std::string> collect;
  bool accuracy = false;
  /// Whether the steps run the evaluation entries.
  bool evaluates = false;
  /// The name of the mask to cut batches by, and a file to score after each epoch; empty for none.
  std::string trim, validate;
  /// How to import `path` if it is a model and not a folder.
  ImportOptions import;
};

struct ValidationScore {
  /// The steps before it, and the epoch that they end; zero if they end none.
  std::int64_t step = 0, epoch = 0;
  std::optional<double> loss, accuracy;
};

struct StepProgress {
  std::int64_t step = 0, steps = 0;
  /// The rows of a batch.
  std::int64_t rows = 0;
  std::optional<double> loss;
};

struct RunSummary {
  Engine engine = Engine::Reference;
  /// This process among those that have shared the run. Only rank 0 has messages and writes files.
  std::int64_t rank = 0, ranks = 1;
  std::int64_t steps = 0;
  /// The signal that asked the run to stop, or zero, and how many steps that left undone.
  int signal = 0;
  std::int64_t stepsLeft = 0;
  std::optional<double> loss, accuracy;
  /// The largest relative error that `check` found.
  std::optional<double> checkError;
  /// How many nodes agreed with finite differences.
  std::optional<std::int64_t> checkedNodes;
  /// The median time of a step.
  double stepSeconds = 0;
  std::string profile;
};

/// From the first step on, SIGINT, SIGTERM and SIGHUP end the run after the step in progress, with
/// its weights saved. The caller should then end the process by RunSummary::signal. An error
/// without a message is one that another rank reports.
RunSummary run(const RunOptions &options, const Diagnostics &diagnostics,
               const std::function<void(const StepProgress &)> &onStep,
               const std::function<void(const ValidationScore &)> &onScore = {});

} // namespace gradfuse
