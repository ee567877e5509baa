#include "Select.h"

#include "Catch.h"
#include "gradfuse/Backends/Backends.h"
#include "gradfuse/Eval/Eval.h"
#include "gradfuse/IR/Verifier.h"
#include "gradfuse/Tensor/Convert.h"
#include "gradfuse/Tensor/Elements.h"

#include <cmath>
#include <random>

namespace gradfuse::test {
namespace {

void checkClose(const Tensor &actual, const Tensor &logical) {
  const std::vector<double> found = valuesOf<double>(actual);
  const std::vector<double> expected =
      valuesOf<double>(convertLayout(logical, actual.type().layout));
  REQUIRE(found.size() == expected.size());
  double error = 0, norm = 0;
  for (std::size_t index = 0; index < found.size(); ++index) {
    error += (found[index] - expected[index]) * (found[index] - expected[index]);
    norm += expected[index] * expected[index];
  }
  INFO(toString(actual.type()));
  CHECK(std::sqrt(error) <= 1e-4 * (std::sqrt(norm) + 1));
}

/// Adds an output for what is written to each parameter, in the parameters' order.
Graph withUpdatesAsOutputs(Graph graph, llvm::ArrayRef<Alias> updates) {
  for (const Parameter &parameter : graph.parameters()) {
    ValueId last = parameter.value;
    for (const Alias &update : updates)
      last = update.origin == parameter.value ? update.value : last;
    graph.outputs.push_back({last});
  }
  return graph;
}

} // namespace

Graph selected(Graph graph, const TargetOptions &options, TargetReport &report) {
  const Diagnostics diagnostics;
  graph.header.target = graph.header.target.value_or(TargetKind::Ascend);
  const Backend &backend = backendOf(*graph.header.target);
  for (const TargetPasses passes :
       {backend.rewritePasses, backend.selectPasses, backend.refPasses, backend.unfusedPasses})
    for (const TargetPass &pass : passes) {
      INFO(pass.name);
      runTargetPass(pass, graph, backend, {options, diagnostics, report});
      verify(graph);
    }
  verifyForTarget(graph, backend, options);
  return graph;
}

std::int64_t convertedBytes(const TargetReport &report) {
  std::int64_t bytes = 0;
  for (const auto &conversion : report.conversions)
    bytes += conversion.bytes;
  return bytes;
}

void checkSameResults(const Graph &logical, const Graph &device) {
  std::mt19937 random(1);
  Tensors plain, converted;
  for (const Parameter &parameter : device.parameters()) {
    const Type &type = device.type(parameter.value);
    std::vector<double> values(type.elements());
    for (double &value : values)
      value = static_cast<double>(random() % 2001) / 2000 - 0.4;
    plain.push_back(tensorOf(type.plain(), values));
    converted.push_back(convertLayout(plain.back(), type.layout));
  }
  std::vector<Alias> updates;
  for (const Node &node : logical.nodes())
    for (const Ref ref : node.refs())
      updates.push_back({node.result(ref.result), node.operands[ref.operand]});

  const Tensors expected = evaluateGraph(withUpdatesAsOutputs(logical, updates), plain);
  const Tensors actual = evaluateGraph(withUpdatesAsOutputs(device, device.aliases), converted);
  const std::size_t outputs = logical.outputs.size();
  for (std::size_t index = 0; index < actual.size(); ++index) {
    INFO("result " << index);
    checkClose(index < outputs ? actual[index]
                               : actual[index].viewAs(converted[index - outputs].type()),
               expected[index]);
  }
}

} // namespace gradfuse::test
