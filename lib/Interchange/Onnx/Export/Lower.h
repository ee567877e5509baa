#pragma once

#include "gradfuse/IR/Graph.h"

namespace gradfuse::onnx::exporting {

/// Rewrites a graph into constants and the ops of Spellings.h, on the dtypes that those take. One
/// error names all the ops for which that fails.
///
/// Requires: no aliases. Preserves: the parameters and outputs, but not the writes in place.
void lowerForOnnx(Graph &graph);

} // namespace gradfuse::onnx::exporting
