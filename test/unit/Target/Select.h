// Runs the target's stages on a graph, and checks that they keep its meaning.
#pragma once

#include "gradfuse/Target/Target.h"

namespace gradfuse::test {

/// The graph after its target's rewrites, selection and refs, verified after each pass.
Graph selected(Graph graph, const TargetOptions &options, TargetReport &report);

std::int64_t convertedBytes(const TargetReport &report);

/// On random arguments, `device` must give the outputs of `logical`, and leave in each parameter
/// what `logical` writes to it, with zeros in the padding.
void checkSameResults(const Graph &logical, const Graph &device);

} // namespace gradfuse::test
