// A pass is a function on the graph. The pipeline verifies, times and dumps around it.
#pragma once

#include "gradfuse/IR/Graph.h"
#include "gradfuse/Support/Diagnostics.h"

namespace gradfuse {

/// What the passes of one library may see besides the graph.
///
/// A stage must give the same graph when it starts from the dump of the stage before, so nothing
/// in `report` may steer a later stage.
template <class Options, class Report> struct PassContext {
  const Options &options;
  const Diagnostics &diagnostics;
  Report &report;
};

/// A stage is a list of these. Each looks at the options to see whether it applies, and
/// goes into the regions of If and While itself.
template <class Context> struct Pass {
  /// For `opt --passes`, in lower case with hyphens.
  std::string_view name;
  std::string_view summary;
  void (*run)(Graph &graph, const Context &context);
};

} // namespace gradfuse
