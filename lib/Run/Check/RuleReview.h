// Holds the gradient rule of each node against finite differences, at the values that it reads.
#pragma once

#include "Check/Differences.h"
#include "gradfuse/IR/Graph.h"
#include "gradfuse/Tensor/Tensor.h"

#include <cstdint>
#include <string>
#include <vector>

namespace gradfuse {

struct RuleReview {
  struct Fault {
    /// The rule and its node, and the tensor whose gradient is wrong, as a message names them.
    std::string rule, input;
    Slopes slopes;
  };

  std::int64_t agreeing = 0;
  /// In the order of the graph.
  std::vector<Fault> faults;
  /// The nodes at which differences say nothing.
  std::vector<std::string> unknown;
};

/// Reviews the nodes between `variables` and `outputs`, and then all of them together. `arguments`
/// has a tensor for each parameter of the graph.
void reviewRules(const Graph &graph, const Tensors &arguments, ValuesRef outputs,
                 ValuesRef variables, RuleReview &review);

} // namespace gradfuse
