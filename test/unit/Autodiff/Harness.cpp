#include "Harness.h"

#include "Catch.h"
#include "gradfuse/Eval/Eval.h"
#include "gradfuse/IR/TextForm.h"
#include "gradfuse/IR/Verifier.h"
#include "gradfuse/Tensor/Elements.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace gradfuse::test {

Step bprop(Graph graph, const TrainingOptions &options) {
  Step step{std::move(graph), {}, {}};
  const Diagnostics diagnostics(
      [&](Severity /*severity*/, const std::string &message) { step.messages += message + "\n"; });
  for (const auto &pass : bpropPasses())
    pass.run(step.graph, {options, diagnostics, step.report});
  verify(step.graph);
  return step;
}

Step bprop(std::string_view text, const TrainingOptions &options) {
  return bprop(parseGraph(text), options);
}

TrainingOptions withRespectTo(std::vector<std::string> patterns) {
  TrainingOptions options;
  options.wrt = std::move(patterns);
  return options;
}

NamedNumbers run(const Graph &graph, const NamedNumbers &given) {
  Tensors arguments;
  for (const Parameter &parameter : graph.parameters()) {
    const Type &type = graph.type(parameter.value);
    if (const auto found = given.find(graph.name(parameter.value).str()); found != given.end())
      arguments.push_back(tensorOf(type, found->second));
    else
      arguments.push_back(parameter.initial ? Tensor::of(*parameter.initial) : Tensor(type));
  }

  Graph observed = graph;
  ValueTable<Name> origins(graph);
  for (const ValueId parameter : graph.parameterValues())
    origins[parameter] = graph.name(parameter);
  for (const Node &node : graph.nodes())
    for (const Ref ref : node.refs()) {
      const ValueId written = node.result(ref.result);
      origins[written] = origins[node.operands[ref.operand]];
      observed.outputs.push_back({written, origins[written]});
    }

  NamedNumbers results;
  const Tensors tensors = evaluateGraph(observed, arguments);
  for (const auto [output, tensor] : llvm::zip(observed.outputs, tensors))
    results[output.name.str()] = valuesOf<double>(tensor);
  return results;
}

void checkClose(const Numbers &actual, const Numbers &expected, double tolerance, double floor) {
  REQUIRE(actual.size() == expected.size());
  for (std::size_t index = 0; index < actual.size(); ++index) {
    const double found = actual[index], wanted = expected[index];
    const bool close = std::isfinite(wanted)
                           ? std::abs(found - wanted) <= tolerance * (std::abs(wanted) + floor)
                           : found == wanted || (std::isnan(found) && std::isnan(wanted));
    if (!close) {
      FAIL_CHECK(fmt::format("element {} is {}, but should be {}", index, found, wanted));
      return;
    }
  }
  SUCCEED();
}

} // namespace gradfuse::test
