// Checks a graph against a back end's op table.
#include "gradfuse/Target/Backend.h"

#include "gradfuse/Support/Error.h"
#include "gradfuse/Target/NodeRows.h"

namespace gradfuse {
namespace target {
namespace {

std::string signatureOf(const NodeRows &kernel) {
  std::string text = "(";
  for (std::size_t slot = 0; slot < kernel.types.size(); ++slot) {
    text += slot == kernel.operandCount() ? ") -> (" : slot > 0 ? ", " : "";
    text += toString(kernel.types[slot]);
  }
  return text + ")";
}

/// An edge has one type, which both ends see. So edges agree if each kernel has a row for its
/// types.
void verifyRows(const Graph &graph, const OpTable &table) {
  RowCache<bool> lacking(graph);
  for (const Node &node : graph.nodes()) {
    if (needsRow(node) && lacking.get(node, [&] { return lacksRow(graph, node, table); }))
      fail("{}: the op table has no row for {}; a dump needs the --precision, -O and --op-info "
           "that made it",
           describe(node), signatureOf(NodeRows(graph, node, table)));
    if (node.op == Op::Fused)
      continue;
    for (const Region &block : node.regions)
      verifyRows(*block, table);
  }
}

} // namespace
} // namespace target

void verifyForTarget(const Graph &graph, const Backend &backend, const TargetOptions &options) {
  target::verifyRows(graph, backend.makeOpTable(options));
}

} // namespace gradfuse
