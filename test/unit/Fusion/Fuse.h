#pragma once

#include "gradfuse/Backends/Backends.h"
#include "gradfuse/Fusion/Fusion.h"
#include "gradfuse/IR/Verifier.h"

namespace gradfuse::test {

/// The target with a generator that takes every loop nest, so that a test sees Fusion's own
/// choices.
inline Backend withoutLimits(TargetKind target) {
  Backend backend = backendOf(target);
  backend.fusion.hasPrimitive = nativeRules().hasPrimitive;
  backend.fusion.objectionTo = nullptr;
  return backend;
}

/// The graph after the fuse stage, verified.
inline Graph fused(Graph graph, const Backend &backend, FusionOptions options = {}) {
  options.backend = &backend;
  graph.header.target = backend.kind;
  FusionReport report;
  for (const Pass<FusionContext> &pass : fusePasses())
    pass.run(graph, {options, Diagnostics(), report});
  verify(graph);
  return graph;
}

inline Graph fused(Graph graph, TargetKind target, FusionOptions options = {}) {
  return fused(std::move(graph), backendOf(target), std::move(options));
}

inline std::vector<const Node *> launchesOf(const Graph &graph) {
  std::vector<const Node *> launches;
  for (const Node &node : graph.nodes())
    if (node.op != Op::Constant && !isView(node))
      launches.push_back(&node);
  return launches;
}

} // namespace gradfuse::test
