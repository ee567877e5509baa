// Lowers the converted bytes by alpha-expansion. In the move for one format, every site may stay or
// switch to its choice for that format, and a minimum cut finds the best set to switch.
//
// A value pays for a layout L, other than the default, unless all of its pins have L or none has.
// So the cost is a constant less two rewards, each for a set of sites that all stay or all switch,
// which a cut can express. A reward that needs some to stay and others to switch is left out. It
// is never one that is being earned, so a move can only improve on the assignment it starts from.
#include "Select/LayoutProblem.h"
#include "Select/MinCut.h"
#include "gradfuse/Target/FormatRules.h"

#include "gradfuse/IR/DeviceShape.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::target {
namespace {

/// The bytes read and written. A view costs a token byte, so that neighbours still agree.
std::int64_t conversionCost(const Type &type) {
  constexpr std::int64_t largestCost = std::int64_t{1} << 38; // keeps sums of costs in range
  if (convertsForFree(type))
    return 1;
  return std::min(deviceBytes(type) + deviceBytes(type.plain()) + 1, largestCost);
}

/// A site that switches is on the sink side of the cut.
class ExpansionMove {
public:
  ExpansionMove(const LayoutProblem &problem, Assignment &current, Format label)
      : problem_(problem), current_(current), proposed_(current), vertices_(current.size()),
        costs_(problem.graph.typeCount()) {
    for (std::size_t site = 0; site < current.size(); ++site) {
      const auto &choices = problem.sites[site].choices;
      for (std::uint32_t index = 0; index < choices.size() && !canSwitch(site); ++index)
        if (choices[index].label == label)
          proposed_[site] = index;
      if (canSwitch(site))
        vertices_[site] = cut_.addVertex();
    }
  }

  /// Tells whether any site switched.
  bool apply() {
    for (ValueId value{0}; value.index < problem_.graph.valueCount(); ++value.index)
      addValue(value);
    const std::vector<bool> switches = cut_.solve();
    bool changed = false;
    for (std::size_t site = 0; site < current_.size(); ++site)
      if (canSwitch(site) && switches[vertices_[site]]) {
        current_[site] = proposed_[site];
        changed = true;
      }
    return changed;
  }

private:
  bool canSwitch(std::size_t site) const { return proposed_[site] != current_[site]; }

  std::int64_t costOf(ValueId value, const Layout &layout) {
    auto &known = costs_[problem_.graph.typeId(value).index];
    for (const auto &[other, cost] : known)
      if (other == layout)
        return cost;
    return known.emplace_back(layout, conversionCost(problem_.graph.type(value).with(layout)))
        .second;
  }

  void addValue(ValueId value) {
    const auto &pins = problem_.pins[value];
    if (pins.size() < 2 || llvm::none_of(pins, [&](Pin pin) { return canSwitch(pin.site); }))
      return;
    Layouts layouts;
    for (const Pin pin : pins)
      for (const Assignment *assignment : {&current_, &proposed_})
        if (const Layout &layout = problem_.layoutAt(pin, *assignment);
            !layout.isDefault() && !llvm::is_contained(layouts, layout))
          layouts.push_back(layout);
    for (const Layout &layout : layouts) {
      const std::int64_t cost = costOf(value, layout);
      addReward(pins, layout, true, cost);
      addReward(pins, layout, false, cost);
    }
  }

  /// Earned if every pin has `layout`, or with `present` unset, if none has.
  void addReward(llvm::ArrayRef<Pin> pins, const Layout &layout, bool present, std::int64_t gain) {
    llvm::SmallVector<MinCut::Vertex, 4> mustStay, mustSwitch;
    for (const Pin pin : pins) {
      const bool ifStaying = (problem_.layoutAt(pin, current_) == layout) == present;
      const bool ifSwitching = (problem_.layoutAt(pin, proposed_) == layout) == present;
      if (!ifStaying && !ifSwitching)
        return;
      if (ifStaying != ifSwitching)
        (ifStaying ? mustStay : mustSwitch).push_back(vertices_[pin.site]);
    }
    if (mustStay.empty() == mustSwitch.empty())
      return;
    // One site earns it alone, and two by an edge between them.
    const auto &sites = mustStay.empty() ? mustSwitch : mustStay;
    if (sites.size() <= 2) {
      cut_.addSinkSideCost(sites.front(), mustSwitch.empty() ? gain : -gain);
      if (sites.front() != sites.back())
        mustSwitch.empty() ? cut_.addEdge(sites.front(), sites.back(), gain)
                           : cut_.addEdge(sites.back(), sites.front(), gain);
      return;
    }
    const MinCut::Vertex earned = cut_.addVertex();
    cut_.addSinkSideCost(earned, mustSwitch.empty() ? gain : -gain);
    for (const MinCut::Vertex site : mustStay)
      cut_.addEdge(earned, site, MinCut::infinite);
    for (const MinCut::Vertex site : mustSwitch)
      cut_.addEdge(site, earned, MinCut::infinite);
  }

  const LayoutProblem &problem_;
  Assignment &current_;
  Assignment proposed_;
  std::vector<MinCut::Vertex> vertices_;
  /// By type.
  std::vector<llvm::SmallVector<std::pair<Layout, std::int64_t>, 1>> costs_;
  MinCut cut_;
};

} // namespace

void improveGlobally(const LayoutProblem &problem, Assignment &assignment) {
  constexpr std::size_t mostRounds = 4;
  llvm::SmallVector<Format, 8> labels;
  for (const Site &site : problem.sites)
    for (const Choice &choice : site.choices)
      if (site.choices.size() > 1 && !llvm::is_contained(labels, choice.label))
        labels.push_back(choice.label);
  // The default goes last: it cleans up after the others, and they rarely find more after it.
  llvm::sort(labels, std::greater<>());
  std::size_t idleMoves = 0;
  for (std::size_t move = 0; move < mostRounds * labels.size() && idleMoves < labels.size(); ++move)
    idleMoves = ExpansionMove(problem, assignment, labels[move % labels.size()]).apply()
                    ? 1
                    : idleMoves + 1;
}

} // namespace gradfuse::target
