// The passes that prepare the collectives of a data-parallel step, which is a graph with an
// AllReduce. They leave any other graph as it is. A *bucket* is the tensors of one collective.
#pragma once

#include "gradfuse/IR/Graph.h"

namespace gradfuse {

/// Has the step begin with a Broadcast of all weights and state, which runs only once.
///
/// Requires: layouts are chosen, since a weight's readers no longer see a parameter. Cost: one
/// sweep.
void broadcastFirstWeights(Graph &graph);

/// Joins the collectives of single tensors into buckets, in the order in which the backward pass
/// gives them. A bucket holds at most `mostBytes`, or one tensor. Then sorts the nodes, so that
/// each bucket comes right after what it needs, and what reads its results comes last.
///
/// Preserves: results on one rank, bit for bit. Cost: a few sweeps, and a sort.
void fillBuckets(Graph &graph, std::optional<std::int64_t> mostBytes);

} // namespace gradfuse
