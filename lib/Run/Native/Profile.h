#pragma once

#include "gradfuse/Program/Program.h"

namespace gradfuse {

/// A line for each kernel, the slowest first. `seconds` are those of one step.
std::string profileTable(const Program &program, std::size_t entry, llvm::ArrayRef<double> seconds);

} // namespace gradfuse
