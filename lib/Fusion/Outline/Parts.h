// The steps of one kernel as a simplified, pure graph.
#pragma once

#include "Lower/StepGraph.h"

#include <map>

namespace gradfuse::fusion {

/// What all kernels with the same primitives, wiring and numbers have in common.
struct PartBody {
  Graph graph;
  NodeTable<bool> live;
  /// The reductions whose results are broadcast again, where AKG cuts and stitches a kernel.
  NodeTable<bool> stitched;
  /// The position of the step that each node came from.
  NodeTable<std::size_t> steps;
};

struct Part {
  const PartBody *body = nullptr;
  /// The read behind each parameter of the body.
  llvm::SmallVector<Read, 4> inputs{};
  /// Where in the model each step came from.
  llvm::SmallVector<const Location *, 8> locations{};

  const Location &locationOf(const Node &node) const;
};

/// Builds and simplifies each distinct body once, as a model repeats its layers.
class Parts {
public:
  Parts(const Graph &source, const StepGraph &graph) : source_(source), graph_(graph) {}

  /// The part that computes `steps`, and gives the results of those at the positions `outputs`.
  Part get(StepsRef steps, llvm::ArrayRef<std::size_t> outputs);
  /// The type under which a kernel takes or gives a tensor: the device shape of the value outside.
  Type boundaryType(const Read &read) const;

private:
  using Key = std::vector<std::uint64_t>;

  Key describe(StepsRef steps, Part &part) const;
  Graph build(StepsRef steps, llvm::ArrayRef<std::size_t> outputs, const Part &part) const;

  const Graph &source_;
  const StepGraph &graph_;
  std::map<Key, PartBody> bodies_;
};

} // namespace gradfuse::fusion
