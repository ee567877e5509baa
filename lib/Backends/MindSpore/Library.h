// The parts of mindSporeLibrary().
#pragma once

#include "gradfuse/Backends/MindSpore.h"
#include "gradfuse/Target/FormatRules.h"

namespace gradfuse::target::mindspore {

using MaybeCall = std::optional<OperatorCall>;
using Rewrite = VendorLibrary::Rewrite;

/// What LayerNorm's gradient kernels add to the variance. They have no attribute for it.
inline constexpr double builtInEpsilon = 1e-12;

inline OperatorCall::Operand operand(std::size_t index) { return {index}; }

// WindowCalls.cpp
MaybeCall convolutionCall(const Graph &graph, const Node &node);
MaybeCall poolCall(const Graph &graph, const Node &node);
/// Whether MindSpore's three-dimensional pools can take the node's window.
bool fitsPool3D(const Node &node);

// Rewrites.cpp
/// Whether a reduction or a product runs over no element. MindSpore leaves its result unwritten.
bool sumsNothing(const Graph &graph, const Node &node);
Rewrite rewriteOf(const Graph &graph, const Node &node);

/// The node again, on other operands and with other attributes, with the types of its results.
Exprs repeat(Rewriter &rewriter, const Node &node, Attrs attrs, llvm::ArrayRef<Expr> operands);

// RandomRewrites.cpp
Exprs maskByArithmetic(Rewriter &rewriter, const Node &node);

// PoolRewrites.cpp
Exprs padBeforePoolWithArgmax(Rewriter &rewriter, const Node &node);
Rewrite poolRewriteOf(const Graph &graph, const Node &node);

} // namespace gradfuse::target::mindspore
