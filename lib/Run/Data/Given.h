#pragma once

#include "gradfuse/Run/Run.h"

namespace gradfuse {

/// The tensors of --inputs and --input.
struct GivenTensors {
  /// A .npy file replaces the tensor of its name in the safetensors file.
  explicit GivenTensors(const RunOptions &options);

  /// The tensor of that name, or null.
  const Literal *find(std::string_view name) const;
  /// The file that the tensor came from, for messages.
  const std::string &fileOf(const std::string &name) const;

  LiteralMap tensors;

private:
  const RunOptions &options_;
};

} // namespace gradfuse
