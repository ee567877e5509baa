// How each op computes all rows at once.
#pragma once

#include "Batch/Rows.h"

namespace gradfuse::batching {

/// A node of the one-row graph, with operands of which at least one differs between rows.
struct Step {
  const Graph &graph;
  const Node &node;
  Builder &build;
  std::int64_t count;
  RowsList in;
};

/// The node's results, whose rows may still have to be reshaped to the node's types. Gives none if
/// the op has no rule for these operands. Refuses an op that would mix the rows.
RowsList applyRule(const Step &step);

/// `how` says what the node does, as in "reduces over the batch axis".
[[noreturn]] void refuseMixing(const Node &node, std::string_view how);

} // namespace gradfuse::batching
