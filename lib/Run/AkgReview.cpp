#include "AkgReview.h"

#include "gradfuse/Backends/Backends.h"
#include "gradfuse/Fusion/Fusion.h"
#include "gradfuse/Support/Error.h"

namespace gradfuse {

void reviewAkgKernels(const Program &program, const Diagnostics &diagnostics) {
  const Backend &backend = backendOf(program.graph().target);
  for (const auto &[file, body] : program.bodies) {
    if (isNativeBody(file))
      continue;
    const KernelVerdict verdict = judgeKernel(Node{body}, backend.akg, backend.facts);
    if (!verdict.isKnownToFail())
      continue;
    if (program.graph().codegen)
      fail("{}: {}", file, verdict.reason);
    return diagnostics.warn(
        fmt::format("{}: {}; compile the model again before you give this folder to AKG", file,
                    verdict.reason));
  }
}

void reviewAkgKernels(const Graph &graph, const Diagnostics &diagnostics) {
  const Backend &backend = backendOf(graph.header);
  for (const Node &node : graph.nodes()) {
    if (node.op != Op::Fused)
      continue;
    const KernelVerdict verdict = judgeKernel(node, backend.akg, backend.facts);
    if (!verdict.isKnownToFail())
      continue;
    const std::string message =
        fmt::format("{}: {}; `gradfuse compile --codegen=akg` makes kernels of it that AKG takes",
                    node.location.node.str(), verdict.reason);
    if (verdict.severity == Objection::Severity::Misread)
      fail("{}", message);
    diagnostics.warn(message);
  }
}

} // namespace gradfuse
