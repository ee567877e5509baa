#pragma once

#include "gradfuse/IR/Graph.h"
#include "gradfuse/Target/DeviceFacts.h"

namespace gradfuse::budget {

/// An estimate from the node's bytes and products. Each block of an If or While counts once.
double secondsOf(const Graph &graph, const Node &node, const DeviceFacts &facts);
double secondsOf(const Graph &graph, const DeviceFacts &facts);

} // namespace gradfuse::budget
