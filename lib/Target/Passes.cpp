#include "gradfuse/Target/Passes.h"

namespace gradfuse {

const target::OpTable &target::TargetContext::table() const {
  if (!table_)
    table_.emplace(backend.makeOpTable(options));
  return *table_;
}

static void runWithBlocks(const TargetPass &pass, Graph &graph,
                          const target::TargetContext &context) {
  transformBlocks(graph, [&](Graph &block) { runWithBlocks(pass, block, context); });
  pass.run(graph, context);
}

void runTargetPass(const TargetPass &pass, Graph &graph, const Backend &backend,
                   const PassContext<TargetOptions, TargetReport> &context) {
  if (context.options.level >= pass.lowestLevel)
    runWithBlocks(pass, graph, {context, backend});
}

} // namespace gradfuse
