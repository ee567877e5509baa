#pragma once

#include "gradfuse/IR/Graph.h"

namespace gradfuse {

/// Makes the graph exactly what its dump would parse to, so that the next stage does the same from
/// either: parameters have the first ids, and no two values have one name.
void normalize(Graph &graph);

} // namespace gradfuse
