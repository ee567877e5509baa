#include "gradfuse/Fusion/Fusion.h"

#include "Cluster/Kernels.h"

#include "gradfuse/IR/Rewriter.h"
#include "gradfuse/Plan/Plan.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse {
namespace fusion {
namespace {

struct Attempt {
  /// None at level 0.
  std::optional<Graph> fused{};
  std::vector<std::string> unfusedEdges{};
};

/// Each attempt expands the graph anew. A second one is rare, and the steps are too large to keep
/// while memory is traced.
Attempt fuseWithin(const NodeTable<std::uint32_t> &spans, const Graph &graph,
                   const Policy &policy) {
  const StepGraph steps = expandToSteps(graph, policy);
  Kernels kernels(steps, policy, spans);
  seed(kernels);
  const Refusals refusals = cluster(kernels);
  if (policy.recompute)
    recompute(kernels);
  if (policy.joinProducts)
    joinProducts(kernels);
  if (policy.parallel) {
    fuseInParallel(kernels);
    transposeWeightsTogether(graph, kernels);
  }
  Attempt attempt;
  if (policy.explain)
    attempt.unfusedEdges = explainUnfused(graph, kernels, refusals);
  if (policy.level > 0)
    attempt.fused = outline(graph, kernels);
  return attempt;
}

/// Cuts the order into spans that would fit into `limit` even if they freed nothing before their
/// end. So the limit holds however the nodes of a span are fused.
NodeTable<std::uint32_t> cutIntoSpans(const Graph &graph, const DeviceFacts &facts,
                                      std::int64_t limit) {
  const MemoryTrace trace = traceMemory(graph, facts);
  NodeTable<std::uint32_t> spans(graph);
  std::uint32_t span = 0;
  std::int64_t bytes = 0;
  for (const MemoryTrace::Moment &moment : trace.moments) {
    if (bytes + moment.allocatedBytes > limit) {
      ++span;
      bytes = moment.liveBytes;
    }
    bytes += moment.allocatedBytes;
    spans[moment.node] = span;
  }
  return spans;
}

/// A kernel needs all its inputs and results at once. One that sums a term from each step of a loop
/// keeps them all in memory, where the unfused graph frees each in turn.
Attempt fuseInBoundedMemory(const Graph &graph, const Policy &policy) {
  constexpr std::int64_t slightBytes = 256 * kibibyte;
  // This trace goes first, because its large tables would not fit the holes that fusion leaves.
  const std::int64_t unfusedPeak = traceMemory(graph, policy.facts).peakBytes;
  const std::int64_t limit = unfusedPeak + std::max(unfusedPeak / 4, slightBytes);
  Attempt attempt = fuseWithin(NodeTable<std::uint32_t>(graph), graph, policy);
  const std::int64_t peak = traceMemory(*attempt.fused, policy.facts, limit).peakBytes;
  if (peak <= limit)
    return attempt;
  Attempt bounded = fuseWithin(cutIntoSpans(graph, policy.facts, limit), graph, policy);
  // Spans do not help if the bytes are those that pass between the kernels of one composite op.
  const bool helps = traceMemory(*bounded.fused, policy.facts).peakBytes < peak;
  return std::move(helps ? bounded : attempt);
}

void fuseGraph(Graph &graph, const Policy &policy, FusionReport &report) {
  transformBlocks(graph, [&](Graph &block) { fuseGraph(block, policy, report); });
  Attempt attempt = policy.level > 0 ? fuseInBoundedMemory(graph, policy)
                                     : fuseWithin(NodeTable<std::uint32_t>(graph), graph, policy);
  if (attempt.fused)
    graph = std::move(*attempt.fused);
  llvm::append_range(report.unfusedEdges, attempt.unfusedEdges);
}

void fuseKernels(Graph &graph, const FusionContext &context) {
  const Policy policy = makePolicy(context.options, context.diagnostics);
  if (policy.level > 0 || policy.explain)
    fuseGraph(graph, policy, context.report);
}

} // namespace
} // namespace fusion

llvm::ArrayRef<Pass<FusionContext>> fusePasses() {
  static constexpr std::array<Pass<FusionContext>, 1> passes{{
      {"fuse-kernels", "expands composite ops and groups primitives into kernels by a cost model",
       fusion::fuseKernels},
  }};
  return passes;
}

bool isFusible(Op op, const FusionRules &rules) {
  const Type anyFloat;
  const auto expands = [&] {
    Graph trial;
    Builder build(trial);
    return rules.expandPrimitive != nullptr &&
           rules.expandPrimitive({op}, build.parameter({}, anyFloat));
  };
  const bool isLacking = opInfo(op).kind == OpKind::Elementwise && !isComposite(op) &&
                         !rules.hasPrimitive({op}, anyFloat) && !expands();
  return !isLacking && fusion::isListedByDefault(op, rules, FusionOptions().level - 1);
}

} // namespace gradfuse
