#pragma once

#include "gradfuse/IR/Graph.h"

#include <llvm/ADT/STLFunctionalExtras.h>

namespace gradfuse::test {

/// Drops outputs, moves them toward the inputs, and replaces nodes by new inputs or by their own
/// operands, for as long as the graph still fails.
Graph shrink(Graph graph, llvm::function_ref<bool(const Graph &)> fails);

} // namespace gradfuse::test
