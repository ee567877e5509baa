#pragma once

#include "gradfuse/Plan/Plan.h"

namespace gradfuse {

/// As generated code numbers them: each kernel comes before those of its blocks.
std::vector<const KernelEntry *> numberedKernels(const KernelGraph &graph);

/// A line for each kernel, the slowest first. `seconds` are those of one step.
std::string profileTable(const KernelBundle &bundle, llvm::ArrayRef<double> seconds);

} // namespace gradfuse
