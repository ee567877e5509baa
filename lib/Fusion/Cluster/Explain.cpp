#include "Cluster/Kernels.h"

#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/DenseSet.h>

namespace gradfuse::fusion {
namespace {

const char *kindName(Refusal::Kind kind) {
  constexpr std::array names{"", "cycle", "size", "pattern", "cost", "flag"};
  return names.at(static_cast<std::size_t>(kind));
}

std::string reasonOf(const StepGraph &graph, TensorId tensor, StepId reader,
                     const Refusals &refusals) {
  const Node *blamed = nullptr;
  Refusal refusal;
  // A flag is what the user can change, so it goes first.
  for (const StepId step : {graph.tensors[tensor].producer, reader}) {
    const Node &node = *graph.steps[step].source;
    const Refusal own = graph.units[node.id.index].refusal;
    if (own && (!refusal || own.kind > refusal.kind)) {
      refusal = own;
      blamed = &node;
    }
  }
  if (blamed)
    return fmt::format("{} ({} {})", kindName(refusal.kind), opName(blamed->op), refusal.detail);
  refusal = refusals.lookup({tensor, reader});
  if (!refusal)
    refusal = {Refusal::Kind::Cost, "a cheap value is computed again from it"};
  return fmt::format("{} ({})", kindName(refusal.kind), refusal.detail);
}

std::string describeEdge(const Graph &source, const StepGraph &graph, TensorId id, const Node &to) {
  const StepTensor &tensor = graph.tensors[id];
  const Node &from = *graph.steps[tensor.producer].source;

  std::string edge =
      &from == &to ? "inside " + describe(to) : describe(from) + " -> " + describe(to);
  const bool named = tensor.source && !source.name(tensor.source).empty();
  return edge + ", " + (named ? quote(source.name(tensor.source).str()) : toString(*tensor.type));
}

} // namespace

std::vector<std::string> explainUnfused(const Graph &source, const Kernels &kernels,
                                        const Refusals &refusals) {
  const StepGraph &graph = kernels.graph;
  std::vector<std::string> lines;
  for (KernelId id = 0; id < kernels.all.size(); ++id) {
    const Kernel &kernel = kernels.all[id];
    llvm::SmallDenseSet<std::pair<TensorId, const Node *>> explained;
    for (const StepId reader : kernel.steps) {
      // A recomputed step reads on behalf of the kernel that it was copied into.
      const Node &to =
          *graph.steps[kernels.home[reader] == id ? reader : kernel.steps.back()].source;
      for (const Read &read : graph.steps[reader].reads)
        if (graph.tensors[read.tensor].producer != none &&
            !kernels.computes(kernel.steps, read.tensor) &&
            explained.insert({read.tensor, &to}).second)
          lines.push_back(describeEdge(source, graph, read.tensor, to) + ": " +
                          reasonOf(graph, read.tensor, reader, refusals));
    }
  }
  return lines;
}

} // namespace gradfuse::fusion
