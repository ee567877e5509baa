// The parameters, buffers and constants of a program.
#pragma once

#include "Torch/Archive.h"
#include "gradfuse/Support/Diagnostics.h"

namespace gradfuse::torch {

struct StoredTensor {
  /// The inputs that stand for it: several, if it is tied. The first gives it its name.
  std::vector<const InputSpec *> inputs;
  Literal value;
  const TensorMeta *meta;

  const std::string &name() const { return inputs.front()->target; }
  bool isInStateDict() const;
  /// Empty for a tensor that PyTorch would train.
  std::string_view whyUntrained() const;
};

std::vector<StoredTensor> readStoredTensors(const Archive &archive, const Diagnostics &diagnostics);

} // namespace gradfuse::torch
