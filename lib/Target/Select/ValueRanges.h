#pragma once

#include "gradfuse/IR/Graph.h"

namespace gradfuse::target {

/// Which values may be held in the next narrower type. An int64 value may if it is known to fit in
/// int32. A float32 value may unless it carries a constant beyond float16, such as a mask of -1e9.
ValueTable<bool> findReducibleValues(const Graph &graph);

} // namespace gradfuse::target
