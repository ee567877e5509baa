#pragma once

#include "Executable.h"
#include "gradfuse/Run/Run.h"

namespace gradfuse {

/// The tensors of --inputs and --input.
struct GivenTensors {
  /// A .npy file replaces the tensor of its name in the file of --inputs.
  GivenTensors(const RunOptions &options, const Diagnostics &diagnostics);

  /// nn.Sequential and torch.nn's layers call their argument `input`, a name that the user has
  /// never typed. If that is missing, it gets the one tensor that nothing else takes, with a note.
  void adoptUnnamedInput(const StepInterface &step, const Diagnostics &diagnostics);

  /// The tensor of that name, or null.
  const Literal *find(std::string_view name) const;
  /// The file that the tensor came from, for messages.
  const std::string &fileOf(const std::string &name) const;

  LiteralMap tensors;
  /// Every file that was read.
  std::vector<std::string> paths;

private:
  const RunOptions &options_;
};

} // namespace gradfuse
