#include "Onnx/Export/GraphWriter.h"

#include "Onnx/Export/Spellings.h"
#include "Onnx/OwnModels.h"

#include <fmt/core.h>
#include <llvm/ADT/STLExtras.h>

#include <memory>
#include <utility>

namespace gradfuse::onnx::exporting {

std::string_view GraphWriter::unique(const std::string &wanted, TakenNames &taken) {
  std::string name = wanted;
  while (!taken.try_emplace(name, 0).second)
    name = fmt::format("{}_{}", wanted, ++taken[wanted]);
  return model_.keep(std::move(name));
}

Names GraphWriter::writeGraph(const Graph &graph, const Names &arguments, const Names &outputs) {
  ValueTable<std::string_view> tensors(graph);
  for (const auto [parameter, argument] : llvm::zip(graph.parameters(), arguments))
    tensors[parameter.value] = argument;
  const auto isComputed = [&](ValueId value) {
    return graph.producer(value) && !graph.constantOf(value);
  };
  for (const auto [output, name] : llvm::zip(graph.outputs, outputs))
    if (isComputed(output.value) && tensors[output.value].empty())
      tensors[output.value] = name;
  // The model's own names are taken before any are made up.
  for (ValueId value{0}; value.index < graph.valueCount(); ++value.index)
    if (isComputed(value) && tensors[value].empty() && !graph.name(value).empty())
      tensors[value] = newName(graph.name(value).str());

  const Location outer = location_;
  for (const Node &node : graph.nodes()) {
    if (const Literal *value = graph.constantOf(node.result())) {
      tensors[node.result()] = constant(*value, graph.name(node.result()).str());
      continue;
    }
    const Spelling &spelling = *spellingOf(node.op);
    NodeToWrite toWrite{*this, graph, node, spelling.opType, {}, {}};
    for (const ValueId operand : node.operands)
      toWrite.operands.push_back(tensors[operand]);
    for (const ValueId result : node.results()) {
      if (tensors[result].empty())
        tensors[result] = newName(std::string(spelling.opType));
      toWrite.results.push_back(tensors[result]);
    }
    location_ = node.location;
    spelling.write(toWrite);
  }
  location_ = outer;

  Names results;
  for (const Output &output : graph.outputs)
    results.push_back(tensors[output.value]);
  for (std::size_t index = 0; index < outputs.size(); ++index)
    if (results[index] != outputs[index])
      addNode("Identity", {std::exchange(results[index], outputs[index])}, {outputs[index]});
  return results;
}

void GraphWriter::addNode(std::string_view opType, const Names &inputs, const Names &outputs,
                          std::vector<Attribute> attributes) {
  const std::string name = location_.node.empty()
                               ? std::string(opType)
                               : location_.node.str() + (location_.backward ? "/grad" : "");
  current_->nodes.push_back({.name = unique(name, nodeNames_),
                             .opType = opType,
                             .inputs = inputs,
                             .outputs = outputs,
                             .attributes = std::move(attributes)});
}

std::string_view GraphWriter::compute(std::string_view opType, const Names &inputs,
                                      std::vector<Attribute> attributes) {
  const std::string_view output = newName(std::string(opType));
  addNode(opType, inputs, {output}, std::move(attributes));
  return output;
}

std::string_view GraphWriter::constant(const Literal &value, const std::string &name) {
  const auto store = [&] {
    const std::string own = name.empty() ? std::to_string(stored_.size()) : name;
    stored_.push_back({newName(std::string(constantPrefix) + own), value});
    return stored_.back().name;
  };
  constexpr std::size_t mostSharedBytes = 128;
  if (value.bytes().size() > mostSharedBytes)
    return store();
  std::string_view &shared = shared_[toString(value.type()).append(value.bytes().view())];
  if (shared.empty())
    shared = store();
  return shared;
}

std::string_view GraphWriter::list(IntsRef values) {
  return constant(Literal::ofIntegers(DType::Int64, {std::ssize(values)}, values));
}

std::string_view GraphWriter::scalar(DType dtype, double value) {
  return constant(Literal::splat(dtype, {}, value));
}

Attribute GraphWriter::subgraph(std::string_view name, llvm::ArrayRef<Type> parameters,
                                llvm::ArrayRef<Type> results,
                                llvm::function_ref<Names(const Names &)> fill) {
  const auto graph = std::make_shared<ModelGraph>();
  ModelGraph *outer = std::exchange(current_, graph.get());
  Names given;
  for (const Type &type : parameters)
    graph->inputs.push_back(declare(given.emplace_back(newName("parameter")), type));
  const Names filled = fill(given);
  // Each output of a subgraph must be a tensor of its own, which one of its nodes computes.
  for (const auto [tensor, type] : llvm::zip(filled, results)) {
    graph->outputs.push_back(compute("Identity", {tensor}));
    graph->declaredOutputs.push_back(declare(graph->outputs.back(), type));
  }
  current_ = outer;
  return {.name = name, .value = graph};
}

} // namespace gradfuse::onnx::exporting
