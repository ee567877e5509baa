// Chooses the tensors that get a gradient, and their groups: by kind, by name and by position.
#include "TrainingStep.h"

#include "gradfuse/IR/Analysis.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::training {
namespace {

bool canVary(const Graph &graph, const Parameter &parameter) {
  return parameter.role != Role::State && isFloat(graph.type(parameter.value).dtype);
}

struct Match {
  std::size_t position;
  /// Whether a wide pattern probably caught the parameter by accident: it is a running statistic,
  /// or a constant that matches only through the name of a node that reads it.
  bool incidental;
};

class Matcher {
public:
  explicit Matcher(const Graph &graph) : graph_(graph), uses_(graph), isStatistic_(graph) {
    for (const Node &node : graph.nodes())
      if (node.op == Op::BatchNorm)
        for (const std::size_t index : {meanOperand, varianceOperand})
          isStatistic_[behindCasts(graph, node.operands[index])] = true;
  }

  /// Refuses a pattern that matches nothing.
  std::vector<Match> find(std::string_view flag, const std::string &pattern) const {
    std::uint64_t number = 0;
    if (llvm::StringRef digits = pattern;
        digits.consume_front("@") && !digits.getAsInteger(10, number))
      return {{inputAt(flag, number), false}};

    std::vector<Match> matches;
    std::vector<std::string> names;
    for (std::size_t position = 0; position < graph_.parameters().size(); ++position) {
      const Parameter &parameter = graph_.parameters()[position];
      names.push_back(graph_.name(parameter.value).str());
      bool byName = matchesGlob(pattern, names.back());
      for (const OtherName &other : parameter.otherNames)
        if (other.kind != OtherName::Kind::Merged)
          byName |= matchesGlob(pattern, names.emplace_back(other.name));
      if (!byName && !matchesReader(pattern, parameter.value))
        continue;
      const bool leftOut = parameter.role == Role::Weight && !parameter.trainable;
      matches.push_back({position, leftOut && (!byName || isStatistic_[parameter.value])});
    }
    if (matches.empty())
      fail("{}: {} matches no input or weight, and no node that reads one{}", flag, quote(pattern),
           suggest(pattern, names));
    return matches;
  }

private:
  std::size_t inputAt(std::string_view flag, std::uint64_t number) const {
    std::uint64_t inputs = 0;
    for (std::size_t position = 0; position < graph_.parameters().size(); ++position)
      if (graph_.parameters()[position].role == Role::Input && inputs++ == number)
        return position;
    fail("{}=@{}: positions count from 0, and the model has {}", flag, number,
         plural(static_cast<std::int64_t>(inputs), "input"));
  }

  bool matchesReader(const std::string &pattern, ValueId value) const {
    return llvm::any_of(uses_.users(value), [&](NodeId user) {
      const Name &name = graph_.node(user).location.node;
      // "%conv2d_3" is a node that torch.export has numbered, and its name is not the user's.
      return !name.empty() && !name.str().starts_with('%') && matchesGlob(pattern, name.str());
    });
  }

  const Graph &graph_;
  Uses uses_;
  ValueTable<bool> isStatistic_;
};

/// Incidental matches count only for a pattern that matches no other weight.
void chooseMatches(const Graph &graph, std::vector<Match> matches, const std::string &pattern,
                   Choices &choices) {
  const auto parameterOf = [&](const Match &match) -> const Parameter & {
    return graph.parameters()[match.position];
  };
  for (const Match &match : matches)
    choices[match.position].passedOver = false;
  const ValueId first = parameterOf(matches.front()).value;
  llvm::erase_if(matches, [&](const Match &match) { return !canVary(graph, parameterOf(match)); });
  if (matches.empty())
    fail("--wrt: {} matches {} ({}), but only float inputs and weights have gradients",
         quote(pattern), quote(graph.name(first).str()), toString(graph.type(first)));
  const bool aimedAtOthers = llvm::any_of(matches, [&](const Match &match) {
    return !match.incidental && parameterOf(match).role == Role::Weight;
  });
  for (const Match &match : matches)
    if (!match.incidental || !aimedAtOthers)
      choices[match.position].chosen = true;
}

bool isInSet(const Parameter &parameter, GradSet set) {
  if (parameter.role == Role::Input)
    return set == GradSet::Inputs || set == GradSet::All;
  return parameter.trainable && (set == GradSet::Weights || set == GradSet::All);
}

} // namespace

Choices chooseVariables(const Graph &graph, GradSet set, const TrainingOptions &options) {
  const bool byKind = options.wrt.empty();
  Choices choices;
  for (const Parameter &parameter : graph.parameters())
    choices.push_back({.chosen = byKind && canVary(graph, parameter) && isInSet(parameter, set),
                       .passedOver = !byKind});
  const auto isEmpty = [&] {
    return llvm::none_of(choices, [](const VariableChoice &choice) { return choice.chosen; });
  };
  if (byKind && set == GradSet::Inputs && isEmpty())
    fail("--grad=inputs cannot apply: the model has no float input");
  if (byKind && options.freeze.empty())
    return choices;

  const Matcher matcher(graph);
  for (const std::string &pattern : options.wrt)
    chooseMatches(graph, matcher.find("--wrt", pattern), pattern, choices);
  for (const std::string &pattern : options.freeze)
    for (const Match &match : matcher.find("--freeze", pattern))
      choices[match.position] = {.frozen = true};
  if (isEmpty())
    fail("--freeze leaves nothing to differentiate; for the forward graph alone, pass --grad=none");
  return choices;
}

void chooseGroups(const Graph &graph, Choices &choices, const TrainingContext &context) {
  const OptimizerOptions &options = context.options.optimizer;
  if (options.noDecay.empty() && options.rateScales.empty())
    return;
  const Matcher matcher(graph);
  const auto groupsOf = [&](std::string_view flag, const std::string &pattern) {
    std::vector<ParameterGroup *> groups;
    for (const Match &match : matcher.find(flag, pattern))
      if (choices[match.position].chosen && graph.parameters()[match.position].role == Role::Weight)
        groups.push_back(&choices[match.position].group);
    if (groups.empty())
      context.diagnostics.warn(fmt::format("{}: {} matches no trained weight, so it has no effect",
                                           flag, quote(pattern)));
    return groups;
  };
  for (const std::string &pattern : options.noDecay)
    for (ParameterGroup *group : groupsOf("--no-decay", pattern))
      group->decays = false;
  for (const auto &[pattern, factor] : options.rateScales)
    for (ParameterGroup *group : groupsOf("--lr-scale", pattern))
      group->rateScale = factor;
}

} // namespace gradfuse::training
