// The parts of mindSporeLibrary().
#pragma once

#include "gradfuse/Backends/MindSpore.h"

namespace gradfuse::target::mindspore {

using MaybeCall = std::optional<OperatorCall>;
using Rewrite = VendorLibrary::Rewrite;

/// What LayerNorm's gradient kernels add to the variance. They have no attribute for it.
inline constexpr double builtInEpsilon = 1e-12;

inline OperatorCall::Operand operand(std::size_t index) { return {index}; }

// WindowCalls.cpp
MaybeCall convolutionCall(const Graph &graph, const Node &node);
MaybeCall poolCall(const Graph &graph, const Node &node);

// Rewrites.cpp
/// Whether a reduction or a product runs over no element. MindSpore leaves its result unwritten.
bool sumsNothing(const Graph &graph, const Node &node);
Rewrite rewriteOf(const Graph &graph, const Node &node);

// PoolRewrites.cpp
Rewrite poolRewriteOf(const Graph &graph, const Node &node);

/// Which of the pools an op is.
struct PoolForm {
  bool isMax, isGrad;
  /// The number of spatial axes.
  std::int64_t rank;
};
/// Nothing for another op, and for MaxPoolWithArgmax.
std::optional<PoolForm> poolForm(Op op);
/// Whether MindSpore's three-dimensional pools can take the node's window.
bool fitsPool3D(const Node &node);

} // namespace gradfuse::target::mindspore
