#include "gradfuse/IR/Rewriter.h"

#include "gradfuse/IR/Analysis.h"
#include "gradfuse/Support/Error.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse {

Rewriter::Rewriter(const Graph &source)
    : source_(source), target_(source.interface()), builder_(target_), mapped_(source) {
  for (std::size_t index = 0; index < source.parameters().size(); ++index)
    mapped_[source.parameters()[index].value] = target_.parameters()[index].value;
}

Builder &Rewriter::at(const Node &node) {
  builder_.location = node.location;
  return builder_;
}

Expr Rewriter::operator[](ValueId old) {
  ensure(isMapped(old), "a rewrite gives each value that is read a replacement");
  return builder_(mapped_[old]);
}

Exprs Rewriter::operator[](ValuesRef old) {
  Exprs replacements;
  for (const ValueId value : old)
    replacements.push_back((*this)[value]);
  return replacements;
}

void Rewriter::map(ValueId old, ValueId replacement) {
  mapped_[old] = replacement;
  if (replacement && !source_.name(old).empty() && source_.producer(old) &&
      target_.name(replacement).empty() && target_.producer(replacement))
    target_.setName(replacement, source_.name(old));
}

void Rewriter::replace(const Node &node, ValuesRef results) {
  ensure(results.size() == node.resultCount, "each result gets a replacement");
  for (std::size_t index = 0; index < results.size(); ++index)
    map(node.result(index), results[index]);
}

const Node &Rewriter::keep(const Node &node) {
  Values operands;
  for (const ValueId operand : node.operands)
    operands.push_back(mapped_[operand]);
  return keep(node, node, operands);
}

const Node &Rewriter::keep(const Node &node, Operation operation, ValuesRef operands) {
  const Node &copy = target_.addNode(std::move(operation), operands, node.location);
  ensure(copy.resultCount == node.resultCount, "a kept node has the same results");
  for (std::size_t index = 0; index < node.resultCount; ++index) {
    const ValueId old = node.result(index);
    mapped_[old] = copy.result(index);
    target_.setName(copy.result(index), source_.name(old));
    target_.setType(copy.result(index), source_.typeId(old));
  }
  return copy;
}

const Node &Rewriter::repeat(const Node &node, ValuesRef operands) {
  const Node &copy = target_.addNode(node, operands, node.location);
  for (std::size_t index = 0; index < node.resultCount; ++index)
    target_.setType(copy.result(index), source_.typeId(node.result(index)));
  return copy;
}

Graph Rewriter::finish() {
  std::vector<Output> outputs;
  for (const Output &output : source_.outputs)
    outputs.push_back({(*this)[output.value], output.name});
  std::vector<Alias> aliases;
  for (const Alias &alias : source_.aliases)
    aliases.push_back({(*this)[alias.value], (*this)[alias.origin]});
  target_.outputs.insert(target_.outputs.begin(), outputs.begin(), outputs.end());
  target_.aliases.insert(target_.aliases.begin(), aliases.begin(), aliases.end());
  return std::move(target_);
}

static bool hasBlocks(const Node &node) { return node.op == Op::If || node.op == Op::While; }

/// A rewrite may end in a view, but it is the kernel behind the view that writes to the origin.
static void aliasKernelsNotViews(Graph &graph) {
  for (Alias &alias : graph.aliases)
    alias.value = behindViews(graph, alias.value);
}

void rewriteWhere(Graph &graph, llvm::function_ref<bool(const Node &)> matches,
                  llvm::function_ref<Exprs(Rewriter &, const Node &)> rewrite, DeadNodes dead) {
  // `matches` may append trial nodes to the graph, which are left behind.
  const std::size_t count = graph.nodes().size();
  std::size_t first = 0;
  while (first < count && !matches(graph.nodes()[first]))
    ++first;
  if (first == count)
    return;

  Rewriter rewriter(graph);
  for (std::size_t index = 0; index < count; ++index) {
    const Node &node = graph.nodes()[index];
    Exprs results;
    if (index >= first && matches(node)) {
      rewriter.at(node);
      results = rewrite(rewriter, node);
    }
    if (results.empty())
      rewriter.keep(node);
    else
      rewriter.replace(node, idsOf(results));
  }
  graph = rewriter.finish();
  aliasKernelsNotViews(graph);
  if (dead == DeadNodes::Remove)
    removeDeadNodes(graph);
}

void transformBlocks(Graph &graph, llvm::function_ref<void(Graph &)> pass) {
  if (llvm::none_of(graph.nodes(), hasBlocks))
    return;
  Rewriter rewriter(graph);
  for (const Node &node : graph.nodes()) {
    Operation operation = node;
    if (hasBlocks(node)) {
      for (Region &region : operation.regions) {
        Graph block = *region;
        block.header = graph.header;
        pass(block);
        block.header = {};
        region = std::make_shared<const Graph>(std::move(block));
      }
    }
    rewriter.keep(node, std::move(operation), idsOf(rewriter[node.operands]));
  }
  graph = rewriter.finish();
}

static void expandNestedComposites(Graph &graph) {
  if (llvm::none_of(graph.nodes(), [](const Node &node) { return isComposite(node.op); }))
    return;
  Rewriter rewriter(graph);
  for (const Node &node : graph.nodes()) {
    if (!isComposite(node.op)) {
      rewriter.keep(node);
      continue;
    }
    const Graph inner = expansionOf(node, graph.types(node.operands));
    rewriter.replace(node,
                     idsOf(rewriter.builder().inlineGraph(inner, idsOf(rewriter[node.operands]))));
  }
  graph = rewriter.finish();
}

Graph expansionOf(const Operation &operation, llvm::ArrayRef<Type> operands) {
  ensure(isComposite(operation.op), "only a composite op is expanded");
  Graph graph;
  Builder build(graph);
  Exprs parameters;
  for (const Type &type : operands)
    parameters.push_back(build.parameter({}, type.plain()));
  for (const Expr result : opInfo(operation.op).expand(build, operation.attrs, parameters))
    graph.outputs.push_back({result});
  expandNestedComposites(graph);
  sortDepthFirst(graph);
  return graph;
}

} // namespace gradfuse
