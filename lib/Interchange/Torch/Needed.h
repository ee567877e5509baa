#pragma once

#include "Torch/Importers.h"
#include "gradfuse/Interchange/Import.h"

namespace gradfuse::torch {

/// A copy of the program without the nodes and outputs that the options do not need. A node stays
/// if it may write to a stored tensor, or to memory that a needed tensor shares.
Program neededPart(const Program &program, const TorchImporters &ops, const ImportOptions &options);

} // namespace gradfuse::torch
