// Each value carries the origin of its flaw to the values that are computed from it. So a NaN that
// a later op discards, as Select does, is never blamed.
#include "Divergence/Origin.h"

#include "Reference/Reference.h"
#include "gradfuse/Eval/Eval.h"
#include "gradfuse/Eval/Interpreter.h"
#include "gradfuse/IR/Writes.h"
#include "gradfuse/Plan/Plan.h"
#include "gradfuse/Support/Text.h"

#include <cmath>

namespace gradfuse {
namespace {

struct TracedValue {
  Tensor tensor;
  Flaw flaw = Flaw::None;
  /// How the flaw came about, as a clause.
  std::string origin{};
  /// Whether the flaw is a parameter's, and the clause does not yet say where it is first read.
  bool isUnread = false;
};
using TracedValues = std::vector<TracedValue>;

const char *wordFor(Flaw flaw) { return flaw == Flaw::NaN ? "NaN" : "an infinity"; }

std::string placeOf(const std::string &kernel, Op op, const Location &location) {
  std::string place = fmt::format("the {}", opName(op));
  if (!location.node.empty())
    place += fmt::format(" {} the model's node {}", location.backward ? "in the gradient of" : "of",
                         quote(location.node.str()));
  return kernel.empty() ? place : fmt::format("kernel {}, at {}", quote(kernel), place);
}

TracedValues traceNode(const Graph &graph, const Node &node, const Location &location,
                       const TracedValues &operands, const std::string &kernel);

TracedValues traceBody(const Region &body, TracedValues operands, const std::string &kernel) {
  for (auto [operand, parameter] : llvm::zip(operands, body->parameters()))
    operand.tensor = operand.tensor.viewAs(body->type(parameter.value));
  Values results = body->outputValues();
  for (ValueId &result : results)
    if (const Node *write = body->producer(result, Op::InplaceAssign);
        write && write->attrs.get(attr::fakeOutput))
      result = write->operands[1];
  return interpret<TracedValue>(
      *body, operands, results, [&](const Node &node, const TracedValues &read) {
        return traceNode(*body, node,
                         body.locations ? (*body.locations)[node.id.index] : node.location, read,
                         kernel);
      });
}

TracedValues traceNode(const Graph &graph, const Node &node, const Location &location,
                       const TracedValues &operands, const std::string &kernel) {
  Tensors tensors;
  for (const TracedValue &operand : operands)
    tensors.push_back(operand.tensor);
  TracedValues results, inBody;
  for (const Tensor &tensor : evaluate(node, tensors, graph.types(node.results()))) {
    TracedValue &result = results.emplace_back(TracedValue{tensor, flawOf(tensor)});
    if (result.flaw == Flaw::None)
      continue;
    if (node.op == Op::Fused) {
      if (inBody.empty())
        inBody = traceBody(node.regions.front(), operands, kernel);
      result.origin = inBody[results.size() - 1].origin;
      result.isUnread = inBody[results.size() - 1].isUnread;
      continue;
    }
    const auto worst = std::max_element(operands.begin(), operands.end(),
                                        [](auto &a, auto &b) { return a.flaw < b.flaw; });
    const bool readsFlaw = worst != operands.end() && worst->flaw != Flaw::None;
    const std::string place = placeOf(kernel, node.op, location);
    if (!readsFlaw || worst->flaw < result.flaw) {
      result.origin = fmt::format("{} first arises in {}", wordFor(result.flaw), place);
      if (readsFlaw)
        result.origin += "; before that, " + worst->origin;
    } else {
      result.isUnread = worst->isUnread && isView(node);
      result.origin = worst->origin;
      if (worst->isUnread && !result.isUnread)
        result.origin += ", which first spreads in " + place;
    }
  }
  return results;
}

TracedValue traceParameter(const Tensor &tensor, const Port &port, const Batch &batch) {
  TracedValue value{tensor, flawOf(tensor)};
  if (value.flaw == Flaw::None)
    return value;
  value.isUnread = true;
  value.origin = fmt::format("the {} {} holds {}", port.role == Role::Input ? "input" : "weight",
                             quote(port.name), wordFor(value.flaw));
  if (port.role == Role::Input && port.type.rank() > 0) {
    const Literal elements = hostView(tensor);
    std::int64_t index = 0;
    while (value.flaw == Flaw::NaN ? !std::isnan(elements.doubleAt(index))
                                   : !std::isinf(elements.doubleAt(index)))
      ++index;
    const std::int64_t row = index / (port.type.elements() / port.type.dim(0));
    value.origin += fmt::format(" in row {}",
                                std::ssize(batch.rows) == port.type.dim(0) ? batch.rows[row] : row);
  }
  return value;
}

} // namespace

std::optional<std::string> explainOrigin(const Divergence &divergence, const Graph &graph,
                                         llvm::ArrayRef<KernelEntry> kernels,
                                         const Executable &before, const Batch &batch) {
  std::map<std::string_view, std::size_t> portNamed;
  for (std::size_t i = 0; i < before.ports.size(); ++i)
    portNamed[before.ports[i].name] = i;
  TracedValues arguments;
  for (const ValueId parameter : graph.parameterValues()) {
    const auto port = portNamed.find(graph.name(parameter).str());
    if (port == portNamed.end() || before.ports[port->second].type != graph.type(parameter).plain())
      return std::nullopt;
    arguments.push_back(
        traceParameter(toDevice(hostView(before.peek(port->second)), graph.type(parameter)),
                       before.ports[port->second], batch));
  }
  ValueId wanted;
  if (divergence.isWeight) {
    for (const auto &[position, value] : finalWrites(graph))
      if (graph.name(graph.parameters()[position].value).str() == divergence.name)
        wanted = value;
  } else {
    for (const Output &output : graph.outputs)
      if (output.name.str() == divergence.name)
        wanted = output.value;
  }
  if (!wanted)
    return std::nullopt;

  const Node *last = graph.producer(wanted);
  std::size_t launches = 0;
  const TracedValue result =
      interpret<TracedValue>(graph, arguments, {wanted},
                             [&](const Node &node, const TracedValues &operands) {
                               if (!last || last->id < node.id)
                                 return TracedValues(node.resultCount);
                               const bool isNamed = isLaunch(node) && launches < kernels.size();
                               return traceNode(graph, node, node.location, operands,
                                                isNamed ? kernels[launches++].name : "");
                             })
          .front();
  return result.flaw == Flaw::None ? std::nullopt : std::optional(result.origin);
}

} // namespace gradfuse
