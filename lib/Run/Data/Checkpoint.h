// Weights and state on their way into and out of a run.
#pragma once

#include "Data/Given.h"
#include "Executable.h"

namespace gradfuse {

/// How far training has come through a data set.
struct DataPosition {
  std::uint64_t fingerprint = 0;
  std::int64_t step = 0;
};

/// Sets each weight and each piece of state: from the inputs, else from the checkpoint at `path`,
/// else to its initial value. Returns the checkpoint's position, if it has one.
std::optional<DataPosition> restoreWeights(Executable &executable, const GivenTensors &given,
                                           const std::string &path, const Diagnostics &diagnostics);

/// The current weights and state, by name.
LiteralMap weightsOf(const Executable &executable);

void saveWeights(const Executable &executable, const std::optional<DataPosition> &position,
                 const std::string &path);

/// Warns of the tensors of a file that are not among `used`.
void warnOfUnused(const std::string &path, LiteralMap tensors, llvm::ArrayRef<std::string> used,
                  const Diagnostics &diagnostics);

} // namespace gradfuse
