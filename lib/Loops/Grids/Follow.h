// Lets a nest follow the others of a grid, row by row.
#pragma once

#include "gradfuse/Loops/Grids.h"

namespace gradfuse::loops {

/// The grid with the nest added, if each thread would need only what it has written itself, or what
/// its team has totalled. The nest must not write a buffer that the grid uses.
std::optional<Grid> withFollower(const LoweredKernel &kernel, Grid grid, Nest nest);

/// Decides what the threads of a finished grid keep in registers.
void holdValues(const LoweredKernel &kernel, Grid &grid);

} // namespace gradfuse::loops
