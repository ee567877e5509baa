#pragma once

#include "gradfuse/IR/Graph.h"

namespace gradfuse {

/// The same graph with `least` for each narrower float, in its regions too. It computes what the
/// graph would if nothing were rounded to fewer bits.
Graph widened(const Graph &graph, DType least = DType::Float32);

} // namespace gradfuse
