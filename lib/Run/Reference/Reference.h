// The reference engine, which evaluates op by op and so runs any graph or folder on this machine.
#pragma once

#include "FolderContents.h"

namespace gradfuse {

/// Evaluates the graph, and carries what it writes in place over to the next step.
std::unique_ptr<Executable> executableOfGraph(Graph graph);

/// Sees the outputs of each kernel right after it ran, but not those of the kernels in its blocks.
using KernelObserver = std::function<void(const KernelEntry &kernel, const Tensors &outputs)>;

/// Runs the folder's launches in its planned buffers. `contents` must outlive the result.
std::unique_ptr<Executable> executableOfFolder(const FolderContents &contents,
                                               KernelObserver observer = {});

} // namespace gradfuse
