#pragma once

#include "gradfuse/IR/Graph.h"

#include <map>

namespace gradfuse {

/// By a parameter's position, the last value that is written into its buffer.
std::map<std::size_t, ValueId> finalWrites(const Graph &graph);

} // namespace gradfuse
