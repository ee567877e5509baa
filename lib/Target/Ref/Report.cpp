// Says for each TransData what gives the tensor in one format, and what needs it in the other.
#include "gradfuse/Target/Passes.h"

#include "gradfuse/IR/Analysis.h"
#include "gradfuse/IR/DeviceShape.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

namespace gradfuse::target {
namespace {

class ConversionReporter {
public:
  explicit ConversionReporter(const Graph &graph)
      : graph_(graph), uses_(graph), writtenTo_(graph), outputNames_(graph) {
    for (const Alias &alias : graph.aliases)
      writtenTo_[alias.value] = alias.origin;
    for (const Output &output : graph.outputs)
      outputNames_[output.value] = output.name;
  }

  TargetReport::Conversion explain(const Node &node) const {
    const Type &from = graph_.type(node.operands[0]), &to = graph_.type(node.result());
    const ValueId source = sourceOf(node.operands[0]);
    const Name &name = graph_.name(source).empty() ? node.location.node : graph_.name(source);
    return {name.str(), toString(from.layout), toString(to.layout),
            fmt::format("{} {}, and {}", describeSource(source),
                        toString(graph_.type(source).layout), describeNeed(node.result())),
            deviceBytes(from) + deviceBytes(to)};
  }

private:
  /// No conversion is made of more nodes.
  static constexpr int longestConversion = 8;

  /// Whether the node is a part of a conversion, and no reason for one.
  bool isGlue(const Node &node) const {
    if (node.op != Op::Transpose)
      return node.op == Op::Cast || node.op == Op::TransData || node.op == Op::Reformat;
    const auto users = uses_.users(node.result());
    const bool viewedBefore = graph_.producer(node.operands[0], Op::Reformat) != nullptr;
    const bool viewedAfter = !users.empty() && graph_.node(users[0]).op == Op::Reformat;
    return viewedBefore != viewedAfter;
  }

  ValueId sourceOf(ValueId value) const {
    for (int step = 0; step < longestConversion; ++step)
      if (const Node *node = graph_.producer(value); node != nullptr && isGlue(*node))
        value = node->operands[0];
      else if (node != nullptr && isCollective(node->op))
        value = node->operands[graph_.resultIndex(value)];
    return value;
  }

  std::string describeSource(ValueId value) const {
    if (const Node *node = graph_.producer(value))
      return describe(*node) + " gives";
    const Role role = graph_.parameterOf(value)->role;
    return fmt::format("the {} {} is in",
                       role == Role::Input    ? "input"
                       : role == Role::Weight ? "weight"
                                              : "state",
                       quote(graph_.name(value).str()));
  }

  std::string describeNeed(ValueId value) const {
    for (int step = 0; step < longestConversion; ++step) {
      const std::string layout = toString(graph_.type(value).layout);
      if (const ValueId origin = writtenTo_[value])
        return fmt::format("it is written back to {} in {}", quote(graph_.name(origin).str()),
                           layout);
      if (uses_.users(value).empty())
        return fmt::format("the output {} is in {}", quote(outputNames_[value].str()), layout);
      const Node &user = graph_.node(uses_.users(value)[0]);
      if (!isGlue(user))
        return fmt::format("{} takes {}", describe(user), layout);
      value = user.result();
    }
    return "further conversions follow";
  }

  const Graph &graph_;
  Uses uses_;
  ValueTable<ValueId> writtenTo_;
  ValueTable<Name> outputNames_;
};

} // namespace

void reportConversions(Graph &graph, const TargetContext &context) {
  const ConversionReporter reporter(graph);
  for (const Node &node : graph.nodes())
    if (node.op == Op::TransData)
      context.report.conversions.push_back(reporter.explain(node));
}

} // namespace gradfuse::target
