#include "gradfuse/Fusion/Fusion.h"

#include "Cluster/Kernels.h"

#include "gradfuse/IR/Rewriter.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse {
namespace fusion {
namespace {

void fuseGraph(Graph &graph, const Policy &policy, FusionReport &report) {
  transformBlocks(graph, [&](Graph &block) { fuseGraph(block, policy, report); });
  StepGraph steps = expandToSteps(graph, policy);
  Kernels kernels(steps, policy);
  seed(kernels);
  const Refusals refusals = cluster(kernels);
  if (policy.recompute)
    recompute(kernels);
  if (policy.parallel)
    fuseInParallel(kernels);
  if (policy.explain)
    llvm::append_range(report.unfusedEdges, explainUnfused(graph, kernels, refusals));
  if (policy.level > 0)
    outline(graph, kernels);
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
