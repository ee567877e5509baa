#pragma once

#include "gradfuse/IR/Graph.h"
#include "gradfuse/Support/Diagnostics.h"

namespace gradfuse::onnx::exporting {

/// Rewrites a graph into constants and the ops of Spellings.h, on the dtypes that those take. One
/// error names all the ops for which that fails, and a warning those that lose float64's digits.
///
/// Requires: no aliases. Preserves: the parameters and outputs, but not the writes in place.
void lowerForOnnx(Graph &graph, const Diagnostics &diagnostics);

} // namespace gradfuse::onnx::exporting
