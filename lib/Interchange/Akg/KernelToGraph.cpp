// Top-level graphs around kernels that were read.
#include "gradfuse/Interchange/Akg.h"

#include "gradfuse/IR/Builder.h"
#include "gradfuse/Support/Error.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringMap.h>

#include <numeric>

namespace gradfuse {
namespace {

bool isInputOf(const Graph &kernel, const Name &name) {
  return llvm::any_of(kernel.parameterValues(), [&](ValueId x) { return kernel.name(x) == name; });
}

/// Whether each name means one tensor: it has one type, and one kernel at most writes it.
bool namesAreShared(llvm::ArrayRef<Graph> kernels) {
  llvm::StringMap<Type> types;
  llvm::StringMap<int> writers;
  const auto agrees = [&](const Name &name, const Type &type) {
    return types.try_emplace(name.str(), type.plain()).first->second == type.plain();
  };
  return llvm::all_of(kernels, [&](const Graph &kernel) {
    return llvm::all_of(kernel.parameterValues(),
                        [&](ValueId x) { return agrees(kernel.name(x), kernel.type(x)); }) &&
           llvm::all_of(kernel.outputs, [&](const Output &output) {
             return agrees(output.name, kernel.type(output.value)) &&
                    ++writers[output.name.str()] == 1;
           });
  });
}

/// Positions, with each kernel after those whose results it reads.
std::vector<std::size_t> dependencyOrder(llvm::ArrayRef<Graph> kernels) {
  llvm::StringMap<std::size_t> producers;
  for (std::size_t i = 0; i < kernels.size(); ++i)
    for (const Output &output : kernels[i].outputs)
      if (!isInputOf(kernels[i], output.name))
        producers[output.name.str()] = i;

  std::vector<std::vector<std::size_t>> readers(kernels.size());
  std::vector<std::size_t> waiting(kernels.size()), order;
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    for (const ValueId input : kernels[i].parameterValues())
      if (const auto found = producers.find(kernels[i].name(input).str());
          found != producers.end()) {
        readers[found->second].push_back(i);
        ++waiting[i];
      }
    if (waiting[i] == 0)
      order.push_back(i);
  }
  for (std::size_t done = 0; done < order.size(); ++done)
    for (const std::size_t reader : readers[order[done]])
      if (--waiting[reader] == 0)
        order.push_back(reader);
  if (order.size() != kernels.size())
    fail("the kernels of the envelope read each other's outputs in a cycle");
  return order;
}

} // namespace

Graph graphOfKernel(const Operation &fused) {
  const Graph &body = *fused.regions.front();
  Graph graph;
  graph.header = body.header;
  Builder build(graph);
  build.location = {body.header.name};
  Values inputs;
  for (const ValueId parameter : body.parameterValues())
    inputs.push_back(build.parameter(body.name(parameter), body.type(parameter)));

  const Exprs results = build.createTyped(fused, inputs, body.types(body.outputValues()));
  for (std::size_t i = 0; i < results.size(); ++i)
    graph.outputs.push_back({results[i], body.outputs[i].name});
  for (const Ref &ref : refsOf(fused, inputs.size()))
    graph.outputs[ref.result].name = graph.name(inputs[ref.operand]);
  return graph;
}

Graph joinKernels(llvm::ArrayRef<Graph> kernels) {
  const bool shared = namesAreShared(kernels);
  std::vector<std::size_t> order(kernels.size());
  std::iota(order.begin(), order.end(), 0);
  if (shared)
    order = dependencyOrder(kernels);

  Graph graph;
  graph.header.target = kernels.front().header.target;
  Builder build(graph);
  llvm::StringMap<ValueId> values;
  for (const std::size_t index : order) {
    const Graph &kernel = kernels[index];
    if (kernel.header.target != graph.header.target)
      fail("the kernels of the envelope must have one process");
    const std::string prefix = shared ? "" : std::to_string(index) + "/";
    Values arguments;
    for (const ValueId input : kernel.parameterValues()) {
      const std::string name = prefix + kernel.name(input).str();
      ValueId &value = values[name];
      if (!value)
        value = build.parameter(name, kernel.type(input));
      arguments.push_back(value);
    }
    const Exprs results = build.inlineGraph(kernel, arguments);
    for (std::size_t i = 0; i < results.size(); ++i) {
      const std::string name = prefix + kernel.outputs[i].name.str();
      graph.outputs.push_back({values[name] = results[i], name});
    }
  }
  return graph;
}

} // namespace gradfuse
