// Turns pure values with declared aliases into a graph that can really overwrite its buffers.
#pragma once

#include "gradfuse/IR/Builder.h"

namespace gradfuse {

/// A TensorMove, which copies the value in its layout.
ValueId moveCopy(Builder &build, ValueId value);

/// Declares an alias for each ref, and leaves only aliases that a kernel can honour: a ref to the
/// current content of its own operand, or the result of a kernel that does not read that buffer.
/// Any other is computed aside and then moved.
void legalizeWrites(Graph &graph);

/// Copies each of these contents as soon as it exists. Its readers, the graph's outputs among them,
/// get the copy; only the ref that overwrites it still gets the original.
void preserveContents(Graph &graph, ValuesRef contents);

} // namespace gradfuse
