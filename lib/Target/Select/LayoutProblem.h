// The choice of layouts as a labelling problem. A site (a kernel, a parameter or an output) takes
// one of its choices, which gives a layout to each value that it touches. A value whose sites
// disagree is converted, once for each layout and always through the default format.
#pragma once

#include "Select/TileMove.h"
#include "gradfuse/Target/NodeRows.h"
#include "gradfuse/Target/Passes.h"

namespace gradfuse::target {

struct Choice {
  /// For each of the site's values.
  Layouts layouts;
  /// The format that the choice stands for: choices with one label go well together.
  Format label = Format::Default;
  /// It is no row of the table: a DefaultFormat kernel works on a view of the device buffer.
  bool onDeviceView = false;
};

struct Site {
  /// Null for a parameter or an output.
  const Node *node = nullptr;
  /// A node's operands and results. A parameter comes with the values that share its layout: what
  /// is written back to it, and its gradient.
  Values values{};
  /// The first is in the default format, if the site has such a choice.
  llvm::SmallVector<Choice, 2> choices{};
  /// With it, `values` are the ends of the move.
  std::shared_ptr<const TileMove> tileMove{};
};

/// Where a site touches a value.
struct Pin {
  std::uint32_t site = 0, slot = 0;
};

/// For each site, the index of its choice.
using Assignment = std::vector<std::uint32_t>;

struct LayoutProblem {
  LayoutProblem(const Graph &graph, const TargetContext &context);

  const Layout &layoutAt(Pin pin, const Assignment &assignment) const {
    return sites[pin.site].choices[assignment[pin.site]].layouts[pin.slot];
  }

  const Graph &graph;
  /// The parameters in their order, then the nodes in theirs, then the outputs.
  std::vector<Site> sites;
  /// None for a constant, which is made in whatever layout each user wants.
  ValueTable<llvm::SmallVector<Pin, 2>> pins;
  /// For each output, where its layout is decided.
  std::vector<Pin> outputs;
};

/// MindSpore's rule: one node at a time, by how well a row fits the producers.
Assignment chooseGreedily(const LayoutProblem &problem);

/// Lowers the converted bytes by expansion moves, none of which can raise them.
void improveGlobally(const LayoutProblem &problem, Assignment &assignment);

} // namespace gradfuse::target
