// The entries that --dim and --with-eval ask for.
#pragma once

#include "gradfuse/Driver/Options.h"
#include "gradfuse/Program/KernelGraph.h"

namespace gradfuse {

/// Each combination of the dims' values, the last dim changing fastest.
std::vector<std::map<std::string, std::int64_t>> combinationsOfDims(const CompileOptions &options);

/// The options of the same model's forward pass in evaluation mode, with its loss.
CompileOptions forEvaluation(CompileOptions options);

} // namespace gradfuse
