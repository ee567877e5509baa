#pragma once

#include "gradfuse/Driver/Options.h"
#include "gradfuse/Support/Bytes.h"

namespace gradfuse {

/// Opens the file of --loss-graph, if there is one, and completes its LossGraph. This comes before
/// the model is imported, which must keep the tensors that the loss reads.
void openLossGraph(CompileOptions &options, const Bytes &model, const std::string &modelPath);

} // namespace gradfuse
