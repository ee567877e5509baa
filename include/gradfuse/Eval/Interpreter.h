#pragma once

#include "gradfuse/IR/Graph.h"
#include "gradfuse/Support/Error.h"

#include <llvm/ADT/STLExtras.h>

#include <vector>

namespace gradfuse {

/// Runs a graph's nodes in order and returns the `wanted` values. `compute(node, operands)` gives a
/// node's results. A value is released after its last use, and errors name the node.
template <class Value, class Compute>
std::vector<Value> interpret(const Graph &graph, llvm::ArrayRef<Value> arguments, ValuesRef wanted,
                             Compute compute) {
  ensure(arguments.size() == graph.parameters().size(), "each parameter has an argument");
  ValueTable<std::size_t> usesLeft(graph);
  for (const Node &node : graph.nodes())
    for (const ValueId operand : node.operands)
      ++usesLeft[operand];
  for (const ValueId value : wanted)
    ++usesLeft[value];

  ValueTable<Value> values(graph);
  const auto take = [&](ValuesRef ids) {
    std::vector<Value> taken;
    for (const ValueId id : ids)
      taken.push_back(--usesLeft[id] == 0 ? std::move(values[id]) : values[id]);
    return taken;
  };
  for (const auto [parameter, argument] : llvm::zip(graph.parameters(), arguments))
    values[parameter.value] = argument;
  for (const Node &node : graph.nodes()) {
    std::vector<Value> results = withContext([&] { return describe(node); },
                                             [&] { return compute(node, take(node.operands)); });
    for (std::size_t index = 0; index < node.resultCount; ++index)
      if (usesLeft[node.result(index)] > 0)
        values[node.result(index)] = std::move(results[index]);
  }
  return take(wanted);
}

} // namespace gradfuse
