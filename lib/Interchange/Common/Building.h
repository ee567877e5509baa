// Building blocks that the importers of ops share. Axes may count from the end.
#pragma once

#include "gradfuse/IR/Math.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Limits.h"

namespace gradfuse::importing {

/// The elements of a table that an importer computes. Refuses more than the limit.
std::int64_t tableSize(IntsRef shape);
/// The entries of a list, a sequence or a sum of slices. Refuses more than the limit.
std::int64_t listSize(std::int64_t entries);

/// An int64 constant of rank 1.
Expr indexList(Builder &build, IntsRef values);
/// The int64 constant 0, 1, ..., count - 1, along `axis` of a tensor of rank `rank`.
Expr iota(Builder &build, std::int64_t count, std::int64_t axis = 0, std::int64_t rank = 1);
/// A matrix of column minus row: zero on the main diagonal, and positive above it.
Expr diagonalNumbers(Builder &build, std::int64_t rows, std::int64_t columns);

/// Turns an index that may count from the end into 0..size-1; refuses one out of range.
std::int64_t wrapIndex(std::int64_t index, std::int64_t size);
/// Refuses a number from the model that is below `least`, or so large that arithmetic on sizes
/// could overflow.
std::int64_t requireSize(std::string_view name, std::int64_t value, std::int64_t least = 1);
/// Normalizes each axis and keeps their order. Refuses a repeated one.
Ints normalizeAxes(IntsRef axes, std::int64_t rank);

/// The same, but no axes mean all of x's, and a scalar ignores the list.
Ints axesOrAll(IntsRef axes, Expr x);

/// The permutation that reverses the order of the axes.
Ints reversedAxes(std::int64_t rank);

/// Replaces a dim of -1 by what the others leave of that many elements.
Shape withInferredDim(Shape shape, std::int64_t elements);

/// 0 for bool, 1 for integers and 2 for floats. Promotion goes to the higher category.
int categoryOf(DType dtype);

/// Keeps the axes before `axis`, and merges the others into one.
Expr flattenFrom(Expr x, std::int64_t axis);
/// Drops an axis of size 1.
Expr squeeze(Expr x, std::int64_t axis);
/// Reshapes a vector so that it broadcasts along `axis` of a tensor of rank `rank`.
Expr alongAxis(Expr vector, std::int64_t axis, std::int64_t rank);
/// Transposes axis `from` to position `to`.
Expr moveAxis(Expr x, std::int64_t from, std::int64_t to);

/// Repeats each element that many times in a row, along a normalized axis.
Expr repeatEach(Expr x, std::int64_t axis, std::int64_t copies);

/// Joins tensors of one shape along a new axis.
Expr stack(llvm::ArrayRef<Expr> parts, std::int64_t axis);
Exprs split(Expr x, std::int64_t axis, IntsRef sizes);
/// Parts of that size; the last may be smaller.
Exprs chunks(Expr x, std::int64_t axis, std::int64_t size);
/// The inverse of stack.
Exprs unstack(Expr x, std::int64_t axis);
/// `pads` is the padding before each axis, then after each.
Expr pad(Expr x, IntsRef pads, double value = 0);
/// These four take a normalized axis.
Expr gatherElements(Expr x, Expr indices, std::int64_t axis);
Expr scatterElements(Expr x, Expr indices, Expr updates, std::int64_t axis, ScatterMode mode);
Expr cumulativeSum(Expr x, std::int64_t axis);
/// `op` is Argmax or Argmin, and the result is int64.
Expr indexOfExtremum(Op op, Expr x, std::int64_t axis);

/// Adds each row to the one of `count` rows that its entry of `segments` names.
Expr segmentSum(Expr rows, Expr segments, std::int64_t count);

Expr reduceMean(Expr x, IntsRef axes, bool keepDims);
Expr sigmoid(Expr x);
Expr softmax(Expr x, std::int64_t axis);
Expr logSoftmax(Expr x, std::int64_t axis);
/// x has the gradient at the bounds too.
Expr clip(Expr x, Operand low, Operand high);
/// The same, where either bound may be null.
Expr clipWhereBounded(Expr x, Expr low, Expr high);
/// The p-norm, whose gradient is zero where the norm is, as in PyTorch.
Expr norm(Expr x, double p, IntsRef axes, bool keepDims);
/// The same, also for 0 and the infinities. It sums 16-bit floats in float32.
Expr vectorNorm(Expr x, double p, IntsRef axes, bool keepDims);
Expr absolutePower(Expr x, double p);
/// The p-th root of a sum of powers, with that gradient.
Expr root(Expr sum, double p);
/// NumPy's matmul. A stack of matrices times one matrix becomes a single MatMul.
Expr numpyMatMul(Expr a, Expr b);

/// x times the transpose of `weight`, plus `bias` unless that is null.
Expr affine(Expr x, Expr weight, Expr bias);

/// Ends an import: sorts the nodes depth first and drops the dead ones, but not those of the named
/// values.
void sortKeeping(Graph &graph, llvm::ArrayRef<std::string> kept);

} // namespace gradfuse::importing
