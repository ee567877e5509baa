#pragma once

#include "gradfuse/IR/Graph.h"

namespace gradfuse {

/// The same graph with float32 for each 16-bit float, in its regions too. It computes what the
/// graph would if nothing were rounded to 16 bits.
Graph widened(const Graph &graph);

} // namespace gradfuse
