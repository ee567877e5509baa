// The reverse sweep alone, for code that builds a gradient outside the bprop stage.
#pragma once

#include "gradfuse/IR/Builder.h"

namespace gradfuse {

/// Appends the gradient of each variable to the builder's graph, given the one that comes into each
/// output. It visits every node of that graph, and refuses an op without a rule.
Exprs backpropagate(Builder &build, ValuesRef outputs, ValuesRef seeds, ValuesRef variables);

} // namespace gradfuse
