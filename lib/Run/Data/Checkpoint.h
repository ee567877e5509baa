// Weights and state on their way into and out of a run.
#pragma once

#include "Data/Given.h"
#include "Executable.h"

namespace gradfuse {

/// How far training has come through a data set.
struct DataPosition {
  std::uint64_t fingerprint = 0;
  std::int64_t step = 0;
  /// How many ranks shared each of those steps.
  std::int64_t ranks = 1;
};

/// How far training has come through a schedule of the learning rate.
struct SchedulePosition {
  /// The flags that shape the schedule, as a message shows them.
  std::string flags;
  /// The steps that were made, and the schedule's whole length.
  std::int64_t step = 0, steps = 0;

  bool isUnfinished() const { return step < steps; }
};

/// What a run has read from one --load-weights.
struct LoadedCheckpoint {
  std::vector<std::string> paths;
  /// Whether the checkpoint is one safetensors file.
  bool isSafetensors = false;
  /// Its tensors that the step has no use for, and those that the step uses but does not train.
  std::vector<std::string> unused{}, untrained{};
};

/// What a run starts from.
struct StartingState {
  /// The value of each weight and each piece of state, by its port's name.
  LiteralMap values;
  std::optional<DataPosition> position;
  std::optional<SchedulePosition> schedule;
  std::vector<LoadedCheckpoint> checkpoints;
};

/// Takes each value from the inputs, else from the last checkpoint that has it, else from its port.
StartingState readStartingState(const StepInterface &step, const GivenTensors &given,
                                llvm::ArrayRef<std::string> paths, const Diagnostics &diagnostics);

/// Sets each port that has a value of its type among `values`.
void setPorts(Executable &executable, const LiteralMap &values);

/// The current weights and state, by name.
LiteralMap weightsOf(const Executable &executable);

/// Gives every rank the mean of the gradients that they have accumulated, which is all that
/// training reads of those. Any one rank then holds the whole state.
void poolAccumulatedGradients(Executable &executable, const Ranks &ranks);

void saveWeights(const Executable &executable, const std::optional<DataPosition> &position,
                 const std::optional<SchedulePosition> &schedule, const std::string &path);

/// Writes only the weights that a step overwrites.
void saveTrained(const Executable &executable, const std::string &path);

/// The names of the tensors that are not among `used`.
std::vector<std::string> unusedAmong(LiteralMap tensors, llvm::ArrayRef<std::string> used);
void warnOfUnused(const std::string &path, llvm::ArrayRef<std::string> unused,
                  const Diagnostics &diagnostics);

} // namespace gradfuse
