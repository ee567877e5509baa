// --loss-graph: joins a second model to the step, by the names of its inputs.
#include "TrainingStep.h"

#include "gradfuse/IR/Math.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"
#include "gradfuse/Transforms/Transforms.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

namespace gradfuse::training {
namespace {

std::string describeTensor(const std::string &name, const Type &type) {
  return fmt::format("{} ({})", quote(name), toString(type));
}

/// "%conv2d_3" is a node that torch.export has numbered, and stays one that no glob matches.
Name prefixed(const Name &name) {
  return name.empty() || name.str().starts_with('%') ? name : Name(nameInStep(name.str()));
}

Graph loadLoss(const Graph &graph, const LossGraph &source, const TrainingContext &context) {
  ensure(static_cast<bool>(source.load), "the driver has opened the loss graph");
  LossGraph::Shapes shapes;
  std::vector<std::string> matched;
  for (const std::string &name : source.inputs) {
    const ValueId tensor = tensorNamed(graph, name);
    if (!tensor)
      continue;
    if (llvm::is_contained(source.ownInputs, name))
      fail("--loss-graph: its input {} takes the model's tensor of that name, so --bind and "
           "--input-shape cannot apply to it",
           quote(name));
    shapes[name] = graph.type(tensor).shape;
    matched.push_back(describeTensor(name, graph.type(tensor)));
  }
  if (matched.empty()) {
    std::vector<std::string> outputs;
    outputs.reserve(graph.outputs.size());
    for (const Output &output : graph.outputs)
      outputs.push_back(output.name.str());
    fail("--loss-graph reads nothing of the model: its inputs are {}, and the model's outputs {}; "
         "give a tensor of the model such a name with --rename=OLD=NEW",
         source.inputs.empty() ? "none" : quoteList(source.inputs),
         outputs.empty() ? "none" : quoteList(outputs));
  }
  const std::string list = llvm::join(matched, ", ");
  context.diagnostics.note("the loss graph reads " + list);
  return withContext([&] { return "--loss-graph, which reads " + list; },
                     [&] { return source.load(shapes, source.dims, context.diagnostics); });
}

void checkLoss(const Graph &loss) {
  if (loss.outputs.empty())
    fail("--loss-graph: the file has no output");
  if (holdsOptimizer(loss) || !loss.aliases.empty())
    fail("--loss-graph: the file updates its weights or inputs; give a forward model");
}

/// A float of another width is converted, as for a 16-bit model whose loss is float32.
Expr fitToInput(Expr tensor, const std::string &name, const Type &input) {
  const bool converts = isFloat(tensor.dtype()) && isFloat(input.dtype);
  if (tensor.shape() != input.shape || (tensor.dtype() != input.dtype && !converts))
    fail("--loss-graph: its input {} is {}, but the model's tensor of that name is {}; export the "
         "loss for that type, or with open dims",
         quote(name), toString(input), toString(tensor.type()));
  return cast(tensor, input.dtype);
}

Exprs argumentsOf(const Graph &loss, Interface &interface, const Diagnostics &diagnostics) {
  Builder &build = interface.builder();
  Exprs arguments;
  std::vector<std::string> added;
  for (Parameter parameter : loss.parameters()) {
    const std::string &name = loss.name(parameter.value).str();
    const Type &type = loss.type(parameter.value);
    if (name.empty())
      fail("--loss-graph: parameter {} has no name; give it one", arguments.size());
    if (parameter.role != Role::Input) {
      parameter.trainable = false;
      for (OtherName &other : parameter.otherNames)
        other.name = nameInStep(other.name);
      arguments.push_back(interface.addParameter(nameInStep(name), type, parameter));
    } else if (const ValueId tensor = tensorNamed(build.graph(), name)) {
      arguments.push_back(fitToInput(build(tensor), name, type));
    } else {
      arguments.push_back(interface.addParameter(name, type, parameter));
      added.push_back(describeTensor(name, type));
    }
  }
  if (!added.empty())
    diagnostics.note("the loss graph adds to the step's inputs " + llvm::join(added, ", "));
  return arguments;
}

/// Unlike Builder::inlineGraph, this renames the nodes, so that a glob tells the two models apart.
Values appendNodes(Graph &graph, const Graph &loss, ValuesRef arguments) {
  ValueTable<ValueId> copies(loss);
  for (const auto [parameter, argument] : llvm::zip(loss.parameters(), arguments))
    copies[parameter.value] = argument;
  for (const Node &node : loss.nodes()) {
    Values operands;
    for (const ValueId operand : node.operands)
      operands.push_back(copies[operand]);
    const Node &copy = graph.addNode(node, operands, {prefixed(node.location.node)});
    for (const auto [from, to] : llvm::zip(node.results(), copy.results())) {
      graph.setType(to, loss.type(from));
      graph.setName(to, prefixed(loss.name(from)));
      copies[from] = to;
    }
  }
  Values results;
  for (const Output &output : loss.outputs)
    results.push_back(copies[output.value]);
  return results;
}

/// The loss is the output of that name, or else the first. The others can show its terms.
void addResults(const Graph &loss, ValuesRef results, Interface &interface,
                const Diagnostics &diagnostics) {
  std::vector<std::string> names;
  for (const Output &output : loss.outputs)
    names.push_back(output.name.empty() ? fmt::format("output_{}", names.size())
                                        : output.name.str());
  const std::size_t chosen =
      llvm::is_contained(names, "loss") ? llvm::find(names, "loss") - names.begin() : 0;
  const Type &type = loss.type(loss.outputs[chosen].value);
  if (!isFloat(type.dtype) || type.elements() == 0)
    fail("--loss-graph: its output {} is {}, but a loss is one or more floats; put the loss first, "
         "or name it 'loss'",
         quote(names[chosen]), toString(type));
  diagnostics.note(fmt::format("the loss is {}the loss graph's output {}",
                               type.elements() > 1 ? "the mean of " : "",
                               describeTensor(names[chosen], type)));
  for (std::size_t index = 0; index < names.size(); ++index)
    interface.addOutput(index == chosen ? "loss" : nameInStep(names[index]), results[index]);
}

} // namespace

std::size_t joinLossGraph(Graph &graph, const TrainingContext &context) {
  const std::size_t firstParameter = graph.parameters().size();
  if (!context.options.lossGraph)
    return firstParameter;
  Graph loss = loadLoss(graph, *context.options.lossGraph, context);
  context.report.lossGraph = loss;
  checkLoss(loss);
  applyEvalMode(loss, context);

  Builder build(graph);
  build.location = {"loss"};
  Interface interface(build);
  const Exprs arguments = argumentsOf(loss, interface, context.diagnostics);
  addResults(loss, appendNodes(graph, loss, idsOf(arguments)), interface, context.diagnostics);
  // A formula may span both, as the logarithm of the model's last Sigmoid does.
  recognizeComposites(graph);
  return firstParameter;
}

void settleLossWeights(const Graph &graph, std::size_t firstParameter, Choices &choices,
                       const TrainingContext &context) {
  std::vector<std::string> trained, frozen;
  for (std::size_t index = firstParameter; index < choices.size(); ++index) {
    const Parameter &parameter = graph.parameters()[index];
    if (parameter.role != Role::Weight)
      continue;
    VariableChoice &choice = choices[index];
    choice.passedOver = !choice.chosen;
    (choice.chosen ? trained : frozen).push_back(graph.name(parameter.value).str());
  }
  if (!trained.empty())
    context.diagnostics.note("--wrt trains these weights of the loss graph: " + quoteList(trained));
  if (!frozen.empty())
    context.diagnostics.note(
        fmt::format("these weights of the loss graph are frozen, unless --wrt names them: {}",
                    quoteList(frozen)));
}

} // namespace gradfuse::training
