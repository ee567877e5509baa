// Facts about a graph that many passes need. Each takes one sweep.
#pragma once

#include "gradfuse/IR/Graph.h"

#include <llvm/ADT/STLFunctionalExtras.h>

namespace gradfuse {

/// Who reads each value.
class Uses {
public:
  explicit Uses(const Graph &graph);

  /// In graph order. A node that reads the value twice stands twice.
  llvm::ArrayRef<NodeId> users(ValueId value) const;
  /// Whether the value is an output of the graph, or either side of an alias.
  bool escapes(ValueId value) const { return escapes_[value]; }
  bool isUsed(ValueId value) const { return escapes(value) || !users(value).empty(); }
  bool hasOneUse(ValueId value) const { return !escapes(value) && users(value).size() == 1; }

private:
  std::vector<std::uint32_t> starts_;
  std::vector<NodeId> users_;
  ValueTable<bool> escapes_;
};

/// Whether the node writes in place, so that it must run even if nothing reads its results.
bool hasEffect(const Node &node);

/// The value whose buffer a chain of views shows. Any other value is its own.
ValueId behindViews(const Graph &graph, ValueId value);

/// Whether `test` holds for a node of the graph, or of one of its regions at any depth.
bool anyNode(const Graph &graph, llvm::function_ref<bool(const Node &)> test);
bool holdsOp(const Graph &graph, Op op);

/// The nodes that outputs, aliases and in-place writes need.
NodeTable<bool> liveNodes(const Graph &graph);

/// The values whose name a parameter or an earlier result has too.
ValueTable<bool> repeatedNames(const Graph &graph);

/// Removes the nodes that are not live, and keeps the order of the rest. Parameters stay.
void removeDeadNodes(Graph &graph);

/// Removes the nodes that are not live, and puts the rest in depth-first order from the outputs,
/// which does not depend on the order in which they were made.
void sortDepthFirst(Graph &graph);

} // namespace gradfuse
