#pragma once

#include "gradfuse/Backends/Backends.h"
#include "gradfuse/Fusion/Fusion.h"
#include "gradfuse/IR/Verifier.h"

namespace gradfuse::test {

/// The graph after the fuse stage, verified.
inline Graph fused(Graph graph, TargetKind target, FusionOptions options = {}) {
  options.backend = &backendOf(target);
  graph.header.target = target;
  FusionReport report;
  for (const Pass<FusionContext> &pass : fusePasses())
    pass.run(graph, {options, Diagnostics(), report});
  verify(graph);
  return graph;
}

inline std::vector<const Node *> launchesOf(const Graph &graph) {
  std::vector<const Node *> launches;
  for (const Node &node : graph.nodes())
    if (node.op != Op::Constant && !isView(node))
      launches.push_back(&node);
  return launches;
}

} // namespace gradfuse::test
