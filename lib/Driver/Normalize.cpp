#include "Normalize.h"

#include "gradfuse/IR/Analysis.h"
#include "gradfuse/IR/Rewriter.h"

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
  const ValueTable<bool> repeated = repeatedNames(graph);
  for (ValueId value{0}; value.index < graph.valueCount(); ++value.index)
    if (repeated[value] && graph.producer(value))
      graph.setName(value, {});
}

} // namespace gradfuse
