// MindSpore's kernel selection: each node in turn takes the row that best fits its producers, and
// a weight takes the layout of its first consumer. The dtypes are settled before, so the two of
// MindSpore's five scores that compare dtypes are the same for every row.
#include "Select/LayoutProblem.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::target {
namespace {

class GreedySelection {
public:
  explicit GreedySelection(const LayoutProblem &problem)
      : problem_(problem), graph_(problem.graph), assignment_(problem.sites.size()),
        settled_(problem.sites.size()), producers_(graph_), isFeatureMap_(graph_) {}

  Assignment run() && {
    const auto parameters = static_cast<std::uint32_t>(graph_.parameters().size());
    for (std::uint32_t index = 0; index < parameters; ++index) {
      const Parameter &parameter = graph_.parameters()[index];
      producers_[parameter.value] = Pin{index, 0};
      isFeatureMap_[parameter.value] = settled_[index] = parameter.role == Role::Input;
    }
    for (std::uint32_t index = parameters; index < problem_.sites.size(); ++index)
      if (problem_.sites[index].node != nullptr)
        visit(index);
    return std::move(assignment_);
  }

private:
  /// Inputs in their producer's layout; slots in the preferred format; inputs in the default one.
  using Score = std::array<int, 3>;

  static ValuesRef inputsOf(const Site &site) {
    return ValuesRef(site.values).drop_back(site.node->resultCount);
  }

  bool isWeight(ValueId value) const {
    return graph_.parameterOf(value) != nullptr && !isFeatureMap_[value];
  }

  bool isSettled(ValueId value) const {
    return producers_[value] && settled_[producers_[value]->site];
  }

  Layout layoutOf(ValueId value) const {
    return producers_[value] ? problem_.layoutAt(*producers_[value], assignment_) : Layout{};
  }

  Format preferredFormat(ValuesRef inputs) const {
    Format preferred = Format::NC1HWC0;
    bool replaced = false, oddRank = false, volume = false;
    for (const ValueId input : inputs) {
      const Format format = layoutOf(input).format;
      if (!replaced && isFeatureMap_[input] && isBlocked(format)) {
        preferred = format;
        replaced = true;
      } else if (format != preferred && format != Format::Default) {
        preferred = Format::Default;
      }
      const std::int64_t rank = graph_.type(input).rank();
      oddRank |= rank > 1 && rank != 4;
      volume |= rank == 5;
    }
    if (preferred == Format::FractalNZ || !oddRank)
      return preferred;
    return volume ? Format::NDC1HWC0 : Format::Default;
  }

  Score scoreOf(const Choice &choice, ValuesRef inputs, Format preferred) const {
    Score score{};
    for (std::size_t slot = 0; slot < choice.layouts.size(); ++slot) {
      const Layout &layout = choice.layouts[slot];
      if (slot >= inputs.size()) {
        score[1] += layout.format == preferred ? 1 : 0;
        continue;
      }
      const int weight = isFeatureMap_[inputs[slot]] ? 10 : isSettled(inputs[slot]) ? 2 : 1;
      score[0] += layout == layoutOf(inputs[slot]) ? weight : 0;
      score[1] += layout.format == preferred ? weight : 0;
      score[2] += layout.isDefault() ? weight : 0;
    }
    return score;
  }

  std::uint32_t bestChoice(const Site &site) const {
    const ValuesRef inputs = inputsOf(site);
    const Format preferred = preferredFormat(inputs);
    std::uint32_t best = 0;
    Score highest{-1};
    for (std::uint32_t index = 0; index < site.choices.size(); ++index)
      if (const Score score = scoreOf(site.choices[index], inputs, preferred);
          score > highest && !site.choices[index].onDeviceView) {
        best = index;
        highest = score;
      }
    return best;
  }

  /// Gives a weight, or a Cast of one, its consumer's layout where it can take it.
  void claim(ValueId value, const Layout &layout, bool overrides) {
    if (!producers_[value] || (isSettled(value) && !(overrides && isWeight(value))))
      return;
    const Pin pin = *producers_[value];
    const Site &site = problem_.sites[pin.site];
    const auto *choice =
        llvm::find_if(site.choices, [&](const Choice &c) { return c.layouts[pin.slot] == layout; });
    settled_[pin.site] = true;
    if (choice == site.choices.end())
      return;
    assignment_[pin.site] = static_cast<std::uint32_t>(choice - site.choices.begin());
    if (site.node != nullptr)
      claim(site.values[0], layout, overrides);
  }

  void visit(std::uint32_t index) {
    const Site &site = problem_.sites[index];
    const ValuesRef inputs = inputsOf(site);
    const bool featureMap = llvm::any_of(inputs, [&](ValueId id) { return isFeatureMap_[id]; });
    for (auto slot = static_cast<std::uint32_t>(inputs.size()); slot < site.values.size(); ++slot) {
      producers_[site.values[slot]] = Pin{index, slot};
      isFeatureMap_[site.values[slot]] = featureMap;
    }
    // A Cast of a weight waits for its consumer, unless the weight has no choice to follow it with.
    if (site.node->op == Op::Cast && isWeight(inputs[0]) &&
        problem_.sites[producers_[inputs[0]]->site].choices.size() > 1)
      return;
    assignment_[index] = bestChoice(site);
    settled_[index] = true;
    const Layouts &layouts = site.choices[assignment_[index]].layouts;
    for (const Ref ref : site.node->refs())
      claim(inputs[ref.operand], layouts[ref.operand], true);
    for (std::size_t slot = 0; slot < inputs.size(); ++slot)
      claim(inputs[slot], layouts[slot], false);
  }

  const LayoutProblem &problem_;
  const Graph &graph_;
  Assignment assignment_;
  std::vector<bool> settled_;
  /// Unset for a constant.
  ValueTable<std::optional<Pin>> producers_;
  /// Whether the value depends on an input.
  ValueTable<bool> isFeatureMap_;
};

} // namespace

Assignment chooseGreedily(const LayoutProblem &problem) { return GreedySelection(problem).run(); }

} // namespace gradfuse::target
