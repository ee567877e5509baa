#include "Shrink.h"

#include "gradfuse/IR/Analysis.h"
#include "gradfuse/IR/Rewriter.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::test {
namespace {

/// Without dead nodes and unread parameters.
Graph pruned(Graph graph) {
  removeDeadNodes(graph);
  const Uses uses(graph);
  Graph result;
  Builder build(result);
  Values arguments;
  for (const Parameter &parameter : graph.parameters())
    arguments.push_back(uses.isUsed(parameter.value)
                            ? result.addParameter(graph.name(parameter.value),
                                                  graph.type(parameter.value), parameter)
                            : ValueId());
  const Exprs outputs = build.inlineGraph(graph, arguments);
  for (std::size_t i = 0; i < outputs.size(); ++i)
    result.outputs.push_back({outputs[i], graph.outputs[i].name});
  return result;
}

/// A null `operand` stands for a new input.
Graph withoutNode(const Graph &graph, const Node &victim, ValueId operand,
                  const std::string &name) {
  Rewriter rewriter(graph);
  for (const Node &node : graph.nodes()) {
    if (node.id != victim.id)
      rewriter.keep(node);
    else if (operand)
      rewriter.map(node.result(), rewriter[operand]);
    else
      rewriter.map(node.result(), rewriter.builder().parameter(name, graph.type(node.result())));
  }
  return rewriter.finish();
}

std::vector<Graph> smallerGraphs(const Graph &graph, const std::string &newName) {
  std::vector<Graph> graphs;
  for (std::size_t i = 0; i < graph.outputs.size(); ++i) {
    if (graph.outputs.size() > 1) {
      std::vector<Output> &outputs = graphs.emplace_back(graph).outputs;
      outputs.erase(outputs.begin() + i);
    }
    if (const Node *producer = graph.producer(graph.outputs[i].value))
      for (const ValueId operand : producer->operands)
        if (graph.type(operand).dtype == DType::Float32)
          graphs.emplace_back(graph).outputs[i].value = operand;
  }
  // The generator reads only the first result of a node.
  for (const Node &node : llvm::reverse(graph.nodes())) {
    if (node.op == Op::Constant || graph.type(node.result()).dtype != DType::Float32)
      continue;
    graphs.push_back(withoutNode(graph, node, {}, newName));
    for (const ValueId operand : node.operands)
      if (graph.type(operand) == graph.type(node.result()))
        graphs.push_back(withoutNode(graph, node, operand, newName));
  }
  return graphs;
}

} // namespace

Graph shrink(Graph graph, llvm::function_ref<bool(const Graph &)> fails) {
  bool shrunk = true;
  for (int round = 0; shrunk; ++round) {
    shrunk = false;
    for (Graph &candidate : smallerGraphs(graph, "cut" + std::to_string(round))) {
      Graph smaller = pruned(std::move(candidate));
      if (fails(smaller)) {
        graph = std::move(smaller);
        shrunk = true;
        break;
      }
    }
  }
  return graph;
}

} // namespace gradfuse::test
