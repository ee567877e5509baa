#pragma once

#include "gradfuse/IR/Graph.h"

namespace gradfuse {

/// Numbers the nodes of a graph so that those with the same op, attributes, regions and types get
/// the same number, counting from 0. A model repeats its layers, so it has few kinds.
class NodeKinds {
public:
  explicit NodeKinds(const Graph &graph) : graph_(graph) {}

  std::uint32_t of(const Node &node);

private:
  const Graph &graph_;
  HashIndex index_;
  std::vector<const Node *> firsts_;
};

/// Remembers a fact that follows from a node's kind.
template <class T> class KindCache {
public:
  explicit KindCache(const Graph &graph) : kinds_(graph) {}

  /// Calls `compute` for the first node of each kind. The reference stays valid.
  template <class Compute> T &get(const Node &node, Compute compute) {
    const std::uint32_t kind = kinds_.of(node);
    return kind < facts_.size() ? facts_[kind] : facts_.append(compute());
  }

private:
  NodeKinds kinds_;
  StableVector<T> facts_;
};

} // namespace gradfuse
