// Passes that know nothing of the target. Each takes one sweep and goes into the regions of If and
// While. Nodes that they bypass are left for eliminateDeadCode.
#pragma once

#include "gradfuse/IR/Graph.h"

namespace gradfuse {

/// Replaces GeLU and LayerNorm, as older exporters spell them out, by the composite ops. Their
/// gradients keep fewer forward values. Gives a masked Softmax, and sigmoids and their logarithms,
/// a form that stays finite. Results may differ in rounding, and where they were not finite.
void recognizeComposites(Graph &graph);

/// Replaces attention, as exporters spell it out, by the Attention op. It stays as it is if
/// something else reads its scores or weights; tensors with `keptNames` count as read. Results may
/// differ in rounding, and where they were not finite.
void recognizeAttention(Graph &graph, llvm::ArrayRef<std::string> keptNames);

/// Replaces a constant mask that hides each query's later keys by `causal`, and computes any other
/// mask before it is broadcast. Results differ only where a hidden score is not finite.
void simplifyAttentionMasks(Graph &graph);

/// Where plain gradient descent updates a large table from the gradient of a few of its rows, adds
/// to those rows alone. If the table has a dense gradient too, the weight is rounded once more.
void updateRowsSparsely(Graph &graph);

/// Turns a long chain of writes to slices of a tensor, each of which copies it, into one Concat.
void joinWrites(Graph &graph);

/// Makes the slices and gathers of equal tensors read the first of them, as for `x.T[t]` in a loop.
/// Their gradients then meet in one sum.
void shareSlicedTensors(Graph &graph);

/// Moves a Reshape from [M,N] to [...,N] past the elementwise ops and row-wise norms that read it,
/// so that the trunk of a transformer stays a matrix from one product to the next.
void sinkReshapes(Graph &graph);

/// Computes the ops that read only constants, unless the result would be larger than they are.
/// Weights are not constants. An If with a known condition becomes its arm.
void propagateConstants(Graph &graph);

/// Identities that hold bit for bit, NaN and infinity included, except for the sign of a zero.
/// Only values in the default layout are touched.
void simplifyAlgebra(Graph &graph);

/// Computes the transpose of a product as the product of the transposes, which costs no copy.
/// `products` says whether that applies to MatMul, to BatchMatMul, or to both.
void swapTransposedProducts(Graph &graph, llvm::ArrayRef<Op> products = Op::MatMul);

/// Merges nodes with the same op, attributes, operands and types. In-place writes never merge.
void eliminateCommonSubexpressions(Graph &graph);
/// The same for the nodes that `mayMerge` picks, if it is given, and not inside regions.
void mergeEqualNodes(Graph &graph, llvm::function_ref<bool(const Node &)> mayMerge);

/// Removes what no output, alias or in-place write needs.
void eliminateDeadCode(Graph &graph);

} // namespace gradfuse
