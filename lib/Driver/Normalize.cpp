#include "Normalize.h"

#include "gradfuse/IR/Rewriter.h"

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/StringRef.h>

namespace gradfuse {

void normalize(Graph &graph) {
  transformBlocks(graph, normalize);
  const std::vector<Parameter> &parameters = graph.parameters();
  if (!parameters.empty() && parameters.back().value.index + 1 != parameters.size()) {
    Rewriter rewriter(graph);
    for (const Node &node : graph.nodes())
      rewriter.keep(node);
    graph = rewriter.finish();
  }
  llvm::DenseSet<llvm::StringRef> names;
  names.reserve(graph.valueCount());
  for (ValueId value{0}; value.index < graph.valueCount(); ++value.index)
    if (!graph.name(value).empty() && !names.insert(graph.name(value).str()).second &&
        graph.producer(value))
      graph.setName(value, {});
}

} // namespace gradfuse
