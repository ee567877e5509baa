#include "Check/Gradients.h"

#include "Check/RuleReview.h"
#include "gradfuse/Backends/Backends.h"
#include "gradfuse/Driver/Pipeline.h"
#include "gradfuse/IR/Builder.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include <string>
#include <vector>

namespace gradfuse {
namespace {

/// What one reverse sweep differentiates: the model in its modes, with its loss and its masks.
struct Sweep {
  Graph graph;
  Values outputs, variables;
};

std::vector<Sweep> sweepsOf(Graph model, CompileOptions options) {
  if (model.header.stage >= Stage::Bprop)
    fail("the graph is past the bprop stage, so its rules are gone; check the model itself");
  std::vector<Sweep> sweeps;
  options.precision.reset();
  options.training.dataParallel = false;
  options.training.autodiff.onSweep = [&](const Graph &graph, ValuesRef outputs,
                                          ValuesRef variables) {
    sweeps.push_back({graph, Values(outputs.begin(), outputs.end()),
                      Values(variables.begin(), variables.end())});
    Builder(sweeps.back().graph).inferAll();
  };
  const Diagnostics silent;
  Pipeline(std::move(options), backendOf(model.header), silent).runStage(model, Stage::Bprop);
  return sweeps;
}

/// A parameter that is no port is the gradient of an output, which the forward graph does not read.
Tensors argumentsOf(const Graph &graph, const Executable &subject) {
  LiteralMap ports;
  for (std::size_t index = 0; index < subject.ports.size(); ++index)
    ports.emplace(subject.ports[index].name, subject.get(index));
  Tensors arguments;
  for (const ValueId parameter : graph.parameterValues()) {
    const Type &type = graph.type(parameter);
    if (!type.layout.isDefault())
      fail("{} is not in the default format", quote(graph.name(parameter).str()));
    const auto port = ports.find(graph.name(parameter).str());
    if (port != ports.end() && port->second.type() != type)
      fail("the model has {} as {}, and the folder does not; was it compiled from this model?",
           quote(port->first), toString(type));
    arguments.push_back(port == ports.end() ? Tensor(type) : Tensor::of(port->second));
  }
  return arguments;
}

[[noreturn]] void reportFaults(llvm::ArrayRef<RuleReview::Fault> faults) {
  const RuleReview::Fault &first = faults.front();
  std::string message = fmt::format(
      "{} disagrees with finite differences for {}: along a random direction, its gradient gives "
      "the slope {:.6g}, and differences give {:.6g}",
      first.rule, first.input, first.slopes.byGradient, first.slopes.byDifferences);
  std::vector<std::string> later;
  for (const RuleReview::Fault &fault : faults.drop_front())
    later.push_back(fault.rule);
  if (!later.empty())
    message += "\n  later in the model, these disagree too: " + listFirst(later);
  throw Error(ErrorKind::Mismatch, message);
}

} // namespace

std::int64_t checkGradients(Graph model, CompileOptions options, const Executable &subject,
                            const Diagnostics &diagnostics) {
  RuleReview review;
  const auto check = [&] {
    for (const Sweep &sweep : sweepsOf(std::move(model), std::move(options)))
      if (review.faults.empty())
        reviewRules(sweep.graph, argumentsOf(sweep.graph, subject), sweep.outputs, sweep.variables,
                    review);
    if (review.agreeing == 0 && review.faults.empty() && review.unknown.empty())
      fail("there is no gradient to check: the step has no variable, or none reaches an output");
    if (review.agreeing == 0 && review.faults.empty())
      fail("no node can be checked, since none is finite and smooth at these inputs");
  };
  withContext([] { return "--check-gradients"; }, check);
  if (!review.unknown.empty())
    diagnostics.warn(fmt::format("--check-gradients cannot judge {}: the results are not finite or "
                                 "not smooth at these inputs",
                                 listFirst(review.unknown)));
  if (!review.faults.empty())
    reportFaults(review.faults);
  return review.agreeing;
}

} // namespace gradfuse
