// Checks that operands precede their users; that attributes belong to their op; that each result
// has the dtype and shape of its op's rule, and a layout that can hold it; that regions fit their
// node; that views and aliases have the bytes of their origin; and that names of parameters and
// outputs are unique. Whether a target has a kernel for those layouts is the target's to check.
#pragma once

#include "gradfuse/IR/Graph.h"

namespace gradfuse {

/// Throws an input error that names the node.
void verify(const Graph &graph);

/// The same, but it checks the nodes only if they have changed since its last call.
void verifyChanges(Graph &graph);

/// The part of verify() that compares a node's result types with those that its rule gave.
void verifyResultTypes(const Graph &graph, const Node &node, llvm::ArrayRef<Type> expected);

} // namespace gradfuse
