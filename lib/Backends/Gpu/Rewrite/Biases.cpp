#include "Rewrite/Rewrites.h"

#include "gradfuse/IR/Analysis.h"

namespace gradfuse::cuda {

void foldBiases(Graph &graph, const target::TargetContext & /*context*/) {
  const Uses uses(graph);
  const auto goesElsewhere = [&](const Node &sum) {
    const Node *next = &sum;
    do
      next = uses.hasOneUse(next->result()) ? &graph.node(uses.users(next->result()).front())
                                            : nullptr;
    while (next != nullptr && isView(*next));
    return next == nullptr || next->op != Op::Add;
  };
  target::foldBiasesIntoProducts(graph, goesElsewhere);
}

} // namespace gradfuse::cuda
