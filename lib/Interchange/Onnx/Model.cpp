#include "Onnx/Model.h"

#include "Common/StoredData.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/SetVector.h>

#include <numeric>
#include <utility>

namespace gradfuse::onnx {
namespace {

/// Stands for the node that defines an input or initializer.
constexpr std::size_t noNode = SIZE_MAX;
using Definitions = llvm::DenseMap<llvm::StringRef, std::size_t>;

/// `early` gets the names that are read before anything defines them.
Definitions findDefinitions(const ModelGraph &graph, llvm::SetVector<llvm::StringRef> &early) {
  Definitions definitions(graph.nodes.size() + graph.initializers.size() + graph.inputs.size());
  const auto read = [&](const Names &names) {
    for (const std::string_view name : names)
      if (!definitions.count(name))
        early.insert(name);
  };
  for (const Initializer &initializer : graph.initializers)
    if (!definitions.try_emplace(initializer.name, noNode).second)
      fail("two initializers are named {}; export the model again", quote(initializer.name));
  for (const ModelInput &input : graph.inputs)
    definitions.try_emplace(input.name, noNode);
  for (std::size_t index = 0; index < graph.nodes.size(); ++index) {
    const ModelNode &node = graph.nodes[index];
    read(namesReadBy(node));
    for (const std::string_view output : node.outputs)
      if (!output.empty() && !definitions.try_emplace(output, index).second)
        fail("{} defines {} a second time; export the model again", describe(node), quote(output));
  }
  read(graph.outputs);
  return definitions;
}

std::vector<std::size_t> topologicalOrder(const ModelGraph &graph, const Definitions &definitions) {
  enum class Mark : std::uint8_t { New, Open, Done };
  std::vector<Mark> marks(graph.nodes.size(), Mark::New);
  std::vector<std::size_t> order;
  std::vector<std::size_t> pending(graph.nodes.size());
  std::iota(pending.rbegin(), pending.rend(), std::size_t{0});
  while (!pending.empty()) {
    const std::size_t index = pending.back();
    if (marks[index] != Mark::New) {
      if (std::exchange(marks[index], Mark::Done) == Mark::Open)
        order.push_back(index);
      pending.pop_back();
      continue;
    }
    marks[index] = Mark::Open;
    for (const std::string_view name : namesReadBy(graph.nodes[index])) {
      const auto source = definitions.find(name);
      if (source == definitions.end() || source->second == noNode)
        continue;
      if (marks[source->second] == Mark::Open)
        fail("{} is on a cycle through {}; export the model again", describe(graph.nodes[index]),
             quote(name));
      if (marks[source->second] == Mark::New)
        pending.push_back(source->second);
    }
  }
  return order;
}

void sortGraph(ModelGraph &graph) {
  for (const ModelNode &node : graph.nodes)
    for (const Attribute &attribute : node.attributes)
      if (ModelGraph *subgraph = attribute.graph())
        sortGraph(*subgraph);

  llvm::SetVector<llvm::StringRef> early;
  const Definitions definitions = findDefinitions(graph, early);
  graph.captures.clear();
  for (const llvm::StringRef name : early)
    if (!definitions.count(name))
      graph.captures.push_back(name);
  if (graph.captures.size() == early.size())
    return;
  std::vector<ModelNode> sorted;
  sorted.reserve(graph.nodes.size());
  for (const std::size_t index : topologicalOrder(graph, definitions))
    sorted.push_back(std::move(graph.nodes[index]));
  graph.nodes = std::move(sorted);
}

template <class AnyGraph, class Visit> void visitNodes(AnyGraph &graph, Visit visit) {
  for (auto &node : graph.nodes) {
    visit(node);
    for (const Attribute &attribute : node.attributes)
      if (AnyGraph *subgraph = attribute.graph())
        visitNodes(*subgraph, visit);
  }
}

} // namespace

ModelGraph *Attribute::graph() const {
  const auto *graph = std::get_if<std::shared_ptr<ModelGraph>>(&value);
  return graph ? graph->get() : nullptr;
}

int Packing::bits() const {
  const std::string name = elementTypeName(elementType);
  return name.ends_with("int4") ? 4 : (name.ends_with("int2") ? 2 : 0);
}

bool Packing::isSigned() const { return elementTypeName(elementType).starts_with("int"); }

NodeFacts &factsOf(ModelNode &node) {
  if (!node.facts)
    node.facts = std::make_shared<NodeFacts>();
  return *node.facts;
}

const Function *Model::functionFor(const ModelNode &node) const {
  const auto found = functions.find({node.domain, node.opType, node.overload});
  return found == functions.end() ? nullptr : &found->second;
}

Names namesReadBy(const ModelNode &node) {
  Names names = node.inputs;
  for (const Attribute &attribute : node.attributes)
    if (const ModelGraph *subgraph = attribute.graph())
      names.append(subgraph->captures);
  llvm::erase_if(names, [](std::string_view name) { return name.empty(); });
  return names;
}

void sortNodes(Model &model) {
  sortGraph(model.graph);
  for (auto &function : model.functions)
    sortGraph(function.second.body);
}

void forEachNode(ModelGraph &graph, llvm::function_ref<void(ModelNode &)> visit) {
  visitNodes(graph, visit);
}

void forEachNode(const ModelGraph &graph, llvm::function_ref<void(const ModelNode &)> visit) {
  visitNodes(graph, visit);
}

std::vector<ModelGraph *> subgraphsOf(ModelGraph &graph) {
  std::vector<ModelGraph *> subgraphs;
  forEachNode(graph, [&](const ModelNode &node) {
    for (const Attribute &attribute : node.attributes)
      if (ModelGraph *subgraph = attribute.graph())
        subgraphs.push_back(subgraph);
  });
  return subgraphs;
}

std::vector<ModelInput> openInputs(const ModelGraph &graph) {
  llvm::DenseSet<llvm::StringRef> stored;
  for (const Initializer &initializer : graph.initializers)
    stored.insert(initializer.name);
  std::vector<ModelInput> inputs = graph.inputs;
  llvm::erase_if(inputs, [&](const ModelInput &input) { return stored.contains(input.name); });
  return inputs;
}

std::string qualifiedOp(const ModelNode &node) {
  return fmt::format("{}{}{}", node.domain, node.domain.empty() ? "" : ".", node.opType);
}

std::string describe(const ModelNode &node) {
  return fmt::format("{} node {}", node.opType, quote(node.name));
}

std::string describeReader(const ModelGraph &graph, std::string_view name) {
  for (const ModelNode &node : graph.nodes)
    if (llvm::is_contained(node.inputs, name))
      return " of " + describe(node);
  return graph.nodes.empty() ? "" : " of the graph that starts with " + describe(graph.nodes[0]);
}

} // namespace gradfuse::onnx
