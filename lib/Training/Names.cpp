#include "Names.h"

#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

namespace gradfuse::training {

ValueId findTensor(const Graph &graph, std::string_view name, std::string_view flag) {
  std::vector<Output> tensors = graph.outputs;
  for (ValueId value{0}; value.index < graph.valueCount(); ++value.index)
    if (!graph.name(value).empty())
      tensors.push_back({value, graph.name(value)});
  std::vector<std::string> names;
  for (const Output &tensor : tensors) {
    if (tensor.name.str() == name)
      return tensor.value;
    names.push_back(tensor.name.str());
  }
  const std::string hint = suggest(name, names);
  fail("{}: the model has no tensor {}{}", flag, quote(name),
       hint.empty() ? "; the dump ir/00_import.ir shows their names" : hint);
}

Interface::Interface(Builder &build) : build_(build) {
  const Graph &graph = build.graph();
  for (const Parameter &parameter : graph.parameters())
    taken_.insert(graph.name(parameter.value).str());
  for (const Output &output : graph.outputs)
    taken_.insert(output.name.str());
}

void Interface::claim(const std::string &name) {
  if (!taken_.insert(name).second)
    fail("the training step needs the name {0}, which a tensor of the model has; give that "
         "tensor another with --rename=OLD=NEW, where OLD is {0}",
         quote(name));
}

Expr Interface::addParameter(const std::string &name, const Type &type, Parameter parameter) {
  claim(name);
  return build_.parameter(name, type, std::move(parameter));
}

void Interface::addOutput(const std::string &name, ValueId value) {
  claim(name);
  build_.graph().outputs.push_back({value, name});
}

void Interface::dropOutput(const std::string &name) {
  if (std::erase_if(build_.graph().outputs,
                    [&](const Output &output) { return output.name.str() == name; }) > 0)
    taken_.erase(name);
}

} // namespace gradfuse::training
