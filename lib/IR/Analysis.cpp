#include "gradfuse/IR/Analysis.h"

#include "gradfuse/IR/Rewriter.h"

#include <llvm/ADT/STLExtras.h>

#include <numeric>

namespace gradfuse {

template <class Visit> static void forEachEscaping(const Graph &graph, Visit visit) {
  for (const Output &output : graph.outputs)
    visit(output.value);
  for (const Alias &alias : graph.aliases) {
    visit(alias.value);
    visit(alias.origin);
  }
}

Uses::Uses(const Graph &graph) : starts_(graph.valueCount() + 1), escapes_(graph) {
  for (const Node &node : graph.nodes())
    for (const ValueId operand : node.operands)
      ++starts_[operand.index];
  // Each entry becomes the end of its range, and filling backwards moves it to the start.
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  users_.resize(starts_.back());
  for (const Node &node : llvm::reverse(graph.nodes()))
    for (const ValueId operand : node.operands)
      users_[--starts_[operand.index]] = node.id;
  forEachEscaping(graph, [&](ValueId value) { escapes_[value] = true; });
}

llvm::ArrayRef<NodeId> Uses::users(ValueId value) const {
  return {users_.data() + starts_[value.index], users_.data() + starts_[value.index + 1]};
}

bool hasEffect(const Node &node) {
  const auto assigns = [](const Node &inner) { return inner.op == Op::InplaceAssign; };
  if (node.op == Op::Fused)
    return llvm::any_of(node.regions.front()->nodes(), assigns);
  return assigns(node) || !node.refs().empty();
}

ValueId behindViews(const Graph &graph, ValueId value) {
  for (const Node *node = graph.producer(value); node && isView(*node);
       node = graph.producer(value))
    value = node->operands[0];
  return value;
}

bool anyNode(const Graph &graph, llvm::function_ref<bool(const Node &)> test) {
  return llvm::any_of(graph.nodes(), [&](const Node &node) {
    return test(node) ||
           llvm::any_of(node.regions, [&](const Region &region) { return anyNode(*region, test); });
  });
}

bool holdsOp(const Graph &graph, Op op) {
  return anyNode(graph, [op](const Node &node) { return node.op == op; });
}

NodeTable<bool> liveNodes(const Graph &graph) {
  NodeTable<bool> live(graph);
  const auto need = [&](ValueId value) {
    if (const Node *producer = graph.producer(value))
      live[producer->id] = true;
  };
  forEachEscaping(graph, need);
  for (const Node &node : llvm::reverse(graph.nodes())) {
    if (live[node.id] || hasEffect(node)) {
      live[node.id] = true;
      llvm::for_each(node.operands, need);
    }
  }
  return live;
}

ValueTable<bool> repeatedNames(const Graph &graph) {
  ValueTable<bool> repeated(graph);
  std::size_t named = 0;
  for (ValueId value{0}; value.index < graph.valueCount(); ++value.index)
    named += graph.name(value).empty() ? 0 : 1;
  HashIndex holders(named);
  const auto visit = [&](ValueId value) {
    const Name &name = graph.name(value);
    const auto holdsName = [&](std::uint32_t other) { return graph.name({other}) == name; };
    repeated[value] =
        !name.empty() && holders.findOrAdd(name.hash(), value.index, holdsName) != value.index;
  };
  llvm::for_each(graph.parameterValues(), visit);
  for (ValueId value{0}; value.index < graph.valueCount(); ++value.index)
    if (!graph.name(value).empty() && graph.producer(value))
      visit(value);
  return repeated;
}

void removeDeadNodes(Graph &graph) {
  const NodeTable<bool> live = liveNodes(graph);
  if (llvm::all_of(graph.nodes(), [&](const Node &node) { return live[node.id]; }))
    return;
  Rewriter rewriter(graph);
  for (const Node &node : graph.nodes())
    if (live[node.id])
      rewriter.keep(node);
  graph = rewriter.finish();
}

void sortDepthFirst(Graph &graph) {
  Graph sorted = graph.interface();
  Builder build(sorted, Inference::Lazy);
  const Exprs results = build.inlineGraph(graph, sorted.parameterValues());
  for (std::size_t index = 0; index < results.size(); ++index)
    sorted.outputs.push_back({results[index], graph.outputs[index].name});
  graph = std::move(sorted);
}

} // namespace gradfuse
