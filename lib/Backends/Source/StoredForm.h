#pragma once

#include "gradfuse/IR/Graph.h"

namespace gradfuse::codegen {

/// Rewrites a fused body as a kernel file holds it, where the difference would show in the C.
///
/// `compile` writes C from the bodies that fusion made, and `run` from those that it reads from the
/// folder. Both must give the same code. A kernel file has no dead ops, repeats a number for each
/// op that reads it, and spells infinity and NaN as divisions by zero, since JSON has neither.
///
/// Preserves: results, and every other op, whichever it is. Cost: two sweeps.
Graph storedFormOf(const Graph &body);

} // namespace gradfuse::codegen
