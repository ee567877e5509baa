// Compares the gradient of a graph with central differences, in float64.
#pragma once

#include "gradfuse/IR/Graph.h"
#include "gradfuse/Tensor/Tensor.h"

#include <llvm/ADT/ArrayRef.h>

#include <cstdint>

namespace gradfuse {

struct Slopes {
  enum class Verdict : std::uint8_t {
    Agree,
    Disagree,
    /// The outputs have too many kinks or jumps here, or are not finite.
    Unknown,
  };
  Verdict verdict = Verdict::Unknown;
  /// The slope of a random sum of the outputs along a random direction.
  double byGradient = 0, byDifferences = 0;
};

/// `point` has a tensor for each parameter of the graph, and `variables` are the parameters to
/// move. `tolerance` is relative. The result is the same in every run.
Slopes compareSlopes(const Graph &graph, const Tensors &point, ValuesRef variables,
                     double tolerance);

} // namespace gradfuse
