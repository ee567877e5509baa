#pragma once

#include "Onnx/Initializers.h"
#include "gradfuse/IR/Graph.h"

#include <llvm/ADT/STLFunctionalExtras.h>
#include <llvm/ADT/StringMap.h>

#include <map>

namespace gradfuse::onnx::exporting {

/// Appends the nodes of lowered graphs to a model, and their constants to its initializers.
class GraphWriter {
public:
  GraphWriter(Model &model, StoredValues &stored)
      : model_(model), stored_(stored), current_(&model.graph) {}

  /// `wanted` as the name of a new tensor, with a number after it if it is taken.
  std::string_view newName(const std::string &wanted) { return unique(wanted, tensorNames_); }

  /// Returns the tensor of each output. It has the name from `outputs`, if any are given.
  Names writeGraph(const Graph &graph, const Names &arguments, const Names &outputs = {});

  void addNode(std::string_view opType, const Names &inputs, const Names &outputs,
               std::vector<Attribute> attributes = {});
  /// Adds a node, and returns its one output.
  std::string_view compute(std::string_view opType, const Names &inputs,
                           std::vector<Attribute> attributes = {});
  std::string_view list(IntsRef values);
  std::string_view scalar(DType dtype, double value);
  /// An attribute that holds the nodes which `fill` adds. That maps the parameters to the results.
  Attribute subgraph(std::string_view name, llvm::ArrayRef<Type> parameters,
                     llvm::ArrayRef<Type> results, llvm::function_ref<Names(const Names &)> fill);

private:
  /// For each name that is taken, the last number that was put after it.
  using TakenNames = llvm::StringMap<std::int64_t>;

  std::string_view unique(const std::string &wanted, TakenNames &taken);
  std::string_view constant(const Literal &value, const std::string &name = {});

  Model &model_;
  StoredValues &stored_;
  ModelGraph *current_;
  /// Where the node that is being written came from.
  Location location_;
  TakenNames tensorNames_, nodeNames_;
  /// The small constants, by their type and bytes.
  std::map<std::string, std::string_view> shared_;
};

} // namespace gradfuse::onnx::exporting
