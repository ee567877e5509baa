#pragma once

#include "gradfuse/IR/Graph.h"

namespace gradfuse::fusion {

/// Lets equal kernels share one body, which is then verified, costed and written once.
class BodyPool {
public:
  /// The body has no names, aliases or locations; `locations` has one for each of its nodes.
  Region share(Graph body, std::vector<Location> locations);

private:
  HashIndex index_;
  std::vector<std::shared_ptr<const Graph>> bodies_;
};

} // namespace gradfuse::fusion
