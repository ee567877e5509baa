// Describes a model, text IR or a kernel.
#include "Table.h"
#include "gradfuse/Driver/Inspect.h"
#include "gradfuse/Driver/Load.h"
#include "gradfuse/Support/Text.h"

#include <fmt/core.h>

namespace gradfuse::inspect {
namespace {

using OpCounts = std::map<std::string_view, std::int64_t>;

void countOps(const Graph &graph, OpCounts &counts) {
  for (const Node &node : graph.nodes()) {
    if (node.op != Op::Constant && node.op != Op::Fused)
      ++counts[opName(node.op)];
    for (const Region &region : node.regions)
      countOps(*region, counts);
  }
}

std::string describeGraph(const Graph &graph) {
  Table inputs("<<"), outputs("<<"), weights("<<<"), ops("><");
  std::int64_t trainable = 0;
  for (const Parameter &parameter : graph.parameters()) {
    const std::string &name = graph.name(parameter.value).str();
    const Type &type = graph.type(parameter.value);
    if (parameter.role == Role::Input) {
      inputs.add({name, toString(type)});
      continue;
    }
    const char *untrained = parameter.role == Role::State ? "state" : "not trained by default";
    weights.add({name, toString(type), parameter.trainable ? "" : untrained});
    trainable += parameter.trainable ? 1 : 0;
  }
  for (const Output &output : graph.outputs)
    outputs.add({output.name.str(), toString(graph.type(output.value))});
  OpCounts counts;
  countOps(graph, counts);
  for (const auto &[name, count] : counts)
    ops.add({std::to_string(count), std::string(name)});

  std::string title = "graph " + quote(graph.header.name);
  if (graph.header.target)
    title += fmt::format(" for {} ({})", targetInfo(*graph.header.target).name,
                         targetInfo(*graph.header.target).process);
  return fmt::format("{}\n{}{}{}{}", title, inputs.section("inputs"), outputs.section("outputs"),
                     weights.section(fmt::format("weights, {} of them trainable", trainable)),
                     ops.section("ops"));
}

} // namespace
} // namespace gradfuse::inspect

namespace gradfuse {

std::string describeFile(const std::string &path, const ImportOptions &options,
                         const Diagnostics &diagnostics) {
  std::string text;
  for (const Graph &graph : loadFile(path, options, diagnostics).graphs)
    text += (text.empty() ? "" : "\n") + inspect::describeGraph(graph);
  return text;
}

} // namespace gradfuse
