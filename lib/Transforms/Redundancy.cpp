// Removes work that is done twice or for nothing.
#include "gradfuse/Transforms/Transforms.h"

#include "gradfuse/IR/Analysis.h"
#include "gradfuse/IR/Rewriter.h"

#include <llvm/ADT/Hashing.h>

#include <unordered_map>

namespace gradfuse {

static std::size_t hashOfExpression(const Node &node, ValuesRef operands) {
  llvm::hash_code code = llvm::hash_combine(node.op, node.attrs.hash());
  for (const ValueId operand : operands)
    code = llvm::hash_combine(code, operand.index);
  return code;
}

void eliminateCommonSubexpressions(Graph &graph) {
  transformBlocks(graph, eliminateCommonSubexpressions);
  ValueTable<bool> aliased(graph);
  for (const Alias &alias : graph.aliases)
    aliased[alias.value] = true;

  Rewriter rewriter(graph);
  const Graph &merged = rewriter.target();
  std::unordered_multimap<std::size_t, const Node *> seen(graph.nodes().size());
  for (const Node &node : graph.nodes()) {
    const Values results = node.results();
    if (!node.regions.empty() || node.op == Op::TensorMove || hasEffect(node) ||
        std::any_of(results.begin(), results.end(),
                    [&](ValueId value) { return aliased[value]; })) {
      rewriter.keep(node);
      continue;
    }
    const Values operands = idsOf(rewriter[node.operands]);
    const std::size_t hash = hashOfExpression(node, operands);
    const auto candidates = seen.equal_range(hash);
    const auto twin = std::find_if(candidates.first, candidates.second, [&](const auto &entry) {
      const Node &other = *entry.second;
      return other.op == node.op && other.operands == operands && other.attrs == node.attrs &&
             merged.types(other.results()) == graph.types(results);
    });
    if (twin != candidates.second)
      rewriter.replace(node, twin->second->results());
    else
      seen.emplace(hash, &rewriter.keep(node));
  }
  graph = rewriter.finish();
}

void eliminateDeadCode(Graph &graph) {
  transformBlocks(graph, eliminateDeadCode);
  removeDeadNodes(graph);
}

} // namespace gradfuse
