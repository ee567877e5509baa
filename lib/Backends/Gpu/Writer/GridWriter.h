#pragma once

#include "gradfuse/Backends/Source/CodeText.h"
#include "gradfuse/Loops/Grids.h"

namespace gradfuse::cuda {

/// Writes what a thread of the grid does. The variable `block` holds the number of its block, and
/// positions are of `indexType`. Returns the bytes of shared memory that a block needs.
std::int64_t writeGrid(const loops::Grid &grid, std::string_view indexType,
                       codegen::CodeText &code);

} // namespace gradfuse::cuda
