// A *loss graph* is a second model that computes the loss. An input of it is *matched* if the step
// has a tensor of that name. Those tensors bind its open dims, and some exist only once the bprop
// stage has added them, so the stage asks for the graph when it knows their shapes.
#pragma once

#include "gradfuse/IR/Graph.h"
#include "gradfuse/Support/Diagnostics.h"

#include <functional>
#include <map>
#include <string>
#include <vector>

namespace gradfuse {

/// The flag gives the path, and the driver fills in the rest.
struct LossGraph {
  using Shapes = std::map<std::string, Shape, std::less<>>;
  using Dims = std::map<std::string, std::int64_t>;

  std::string path{};
  std::vector<std::string> inputs{};
  /// The inputs and dims that flags name, and that the model lacks.
  std::vector<std::string> ownInputs{}, ownDims{};
  /// The values of --dim for the entry that is being compiled.
  Dims dims{};
  std::function<Graph(const Shapes &matched, const Dims &, const Diagnostics &)> load{};
};

/// In the step, the names of a loss graph's weights, nodes and results start with this.
inline constexpr std::string_view lossGraphPrefix = "loss.";
inline std::string nameInStep(const std::string &name) {
  return std::string(lossGraphPrefix) + name;
}

} // namespace gradfuse
