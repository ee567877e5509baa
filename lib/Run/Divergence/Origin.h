#pragma once

#include "Data/Feed.h"
#include "Divergence/Watch.h"
#include "gradfuse/Program/KernelGraph.h"

namespace gradfuse {

/// Evaluates a step again, from what the ports of `before` hold, and says where the flaw of
/// `divergence` came from; nothing if it does not come again. `graph` is the step, and `kernels`
/// has its launches if it is that of a folder.
std::optional<std::string> explainOrigin(const Divergence &divergence, const Graph &graph,
                                         llvm::ArrayRef<KernelEntry> kernels,
                                         const Executable &before, const Batch &batch);

} // namespace gradfuse
