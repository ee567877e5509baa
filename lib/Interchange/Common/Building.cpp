#include "Common/Building.h"

#include "gradfuse/IR/Analysis.h"
#include "gradfuse/Support/Limits.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <cmath>

namespace gradfuse::importing {

std::int64_t tableSize(IntsRef shape) {
  const std::int64_t count = elementCount(shape);
  if (count > limits::foldedElements)
    fail("it needs a table of shape {} at compile time, and the limit is {} elements",
         toString(shape), limits::foldedElements);
  return count;
}

std::int64_t listSize(std::int64_t entries) {
  if (entries > limits::listEntries)
    fail("it needs a list of {} entries, and the limit is {}", entries, limits::listEntries);
  return entries;
}

Expr indexList(Builder &build, IntsRef values) {
  return build.constant(Literal::ofIntegers(DType::Int64, {std::ssize(values)}, values));
}

Expr iota(Builder &build, std::int64_t count, std::int64_t axis, std::int64_t rank) {
  Shape shape(rank, 1);
  shape[normalizeAxis(axis, rank)] = tableSize({count});
  return build.constant(Literal::ofIntegers(DType::Int64, shape, axisRange(0, count)));
}

Expr diagonalNumbers(Builder &build, std::int64_t rows, std::int64_t columns) {
  return iota(build, columns, 1, 2) - iota(build, rows, 0, 2);
}

std::int64_t wrapIndex(std::int64_t index, std::int64_t size) {
  if (index < -size || index >= size)
    fail("the index {} is out of range for {} elements", index, size);
  return index < 0 ? index + size : index;
}

std::int64_t requireSize(std::string_view name, std::int64_t value, std::int64_t least) {
  if (value < least || value > INT32_MAX)
    fail("{} is {}, but must be from {} to {}", name, value, least, INT32_MAX);
  return value;
}

Ints normalizeAxes(IntsRef axes, std::int64_t rank) {
  Ints normalized;
  for (const std::int64_t axis : axes) {
    if (llvm::is_contained(normalized, normalizeAxis(axis, rank)))
      fail("the axes {} name an axis twice", toString(axes));
    normalized.push_back(normalizeAxis(axis, rank));
  }
  return normalized;
}

Ints axesOrAll(IntsRef axes, Expr x) {
  return axes.empty() || x.rank() == 0 ? axisRange(0, x.rank()) : normalizeAxes(axes, x.rank());
}

Ints reversedAxes(std::int64_t rank) {
  Ints axes = axisRange(0, rank);
  std::reverse(axes.begin(), axes.end());
  return axes;
}

Shape withInferredDim(Shape shape, std::int64_t elements) {
  if (auto *open = llvm::find(shape, -1); open != shape.end()) {
    *open = 1;
    *open = elements / std::max<std::int64_t>(elementCount(shape), 1);
  }
  return shape;
}

int categoryOf(DType dtype) { return isFloat(dtype) ? 2 : isInteger(dtype) ? 1 : 0; }

Expr flattenFrom(Expr x, std::int64_t axis) {
  Shape shape(x.shape().begin(), x.shape().begin() + axis);
  shape.push_back(elementCount(IntsRef(x.shape()).drop_front(axis)));
  return reshape(x, shape);
}

Expr squeeze(Expr x, std::int64_t axis) {
  Shape shape = x.shape();
  shape.erase(shape.begin() + normalizeAxis(axis, x.rank()));
  return reshape(x, shape);
}

Expr alongAxis(Expr vector, std::int64_t axis, std::int64_t rank) {
  Shape shape(rank - normalizeAxis(axis, rank), 1);
  shape.front() = vector.type().elements();
  return reshape(vector, shape);
}

Expr moveAxis(Expr x, std::int64_t from, std::int64_t to) {
  from = normalizeAxis(from, x.rank());
  Ints permutation = axisRange(0, x.rank());
  permutation.erase(permutation.begin() + from);
  permutation.insert(permutation.begin() + normalizeAxis(to, x.rank()), from);
  return transpose(x, permutation);
}

Expr repeatEach(Expr x, std::int64_t axis, std::int64_t copies) {
  Shape repeated = x.shape(), result = x.shape();
  repeated.insert(repeated.begin() + axis + 1, copies);
  result[axis] = elementCount({result[axis], copies});
  return reshape(broadcastTo(unsqueeze(x, axis + 1), repeated), result);
}

Expr stack(llvm::ArrayRef<Expr> parts, std::int64_t axis) {
  Exprs raised;
  for (const Expr part : parts)
    raised.push_back(unsqueeze(part, axis));
  return concat(raised, axis);
}

Exprs split(Expr x, std::int64_t axis, IntsRef sizes) {
  if (sizes.size() == 1 && sizes.front() == x.dim(axis))
    return {x};
  const Attrs attrs{{attr::axis, normalizeAxis(axis, x.rank())},
                    {attr::sizes, Ints(sizes.begin(), sizes.end())}};
  return x.builder().createAll({Op::Split, attrs}, {x});
}

Exprs chunks(Expr x, std::int64_t axis, std::int64_t size) {
  const std::int64_t count = listSize(ceilDiv(x.dim(axis), size));
  if (count == 0)
    return {};
  Ints sizes(count, size);
  sizes.back() = x.dim(axis) - (count - 1) * size;
  return split(x, axis, sizes);
}

Exprs unstack(Expr x, std::int64_t axis) {
  Exprs parts = chunks(x, axis, 1);
  for (Expr &part : parts)
    part = squeeze(part, axis);
  return parts;
}

Expr pad(Expr x, IntsRef pads, double value) {
  if (llvm::count(pads, 0) == std::ssize(pads))
    return x;
  Attrs attrs{{attr::pads, Ints(pads.begin(), pads.end())}};
  if (value != 0)
    attrs.set({attr::padValue, value});
  return x.builder().create(Op::Pad, {x}, attrs);
}

Expr gatherElements(Expr x, Expr indices, std::int64_t axis) {
  return x.builder().create(Op::GatherD, {x, indices}, {{attr::axis, axis}});
}

Expr scatterElements(Expr x, Expr indices, Expr updates, std::int64_t axis, ScatterMode mode) {
  return x.builder().create(Op::TensorScatterElements, {x, indices, updates},
                            {{attr::axis, axis}, {attr::reduction, mode}});
}

Expr cumulativeSum(Expr x, std::int64_t axis) {
  return x.builder().create(Op::CumSum, {x}, {{attr::axis, axis}});
}

Expr indexOfExtremum(Op op, Expr x, std::int64_t axis) {
  return x.builder().create(op, {x}, {{attr::axis, axis}, {attr::dstType, DType::Int64}});
}

Expr segmentSum(Expr rows, Expr segments, std::int64_t count) {
  return rows.builder().create(Op::UnsortedSegmentSum, {rows, segments},
                               {{attr::numSegments, count}});
}

Expr reduceMean(Expr x, IntsRef axes, bool keepDims) {
  return reduce(Op::ReduceMean, x, axes, keepDims);
}

Expr sigmoid(Expr x) { return unary(Op::Sigmoid, x); }

Expr softmax(Expr x, std::int64_t axis) {
  return x.builder().create(Op::Softmax, {x}, {{attr::axis, normalizeAxis(axis, x.rank())}});
}

Expr logSoftmax(Expr x, std::int64_t axis) {
  return x.builder().create(Op::LogSoftmax, {x}, {{attr::axis, normalizeAxis(axis, x.rank())}});
}

Expr clip(Expr x, Operand low, Operand high) {
  return x.builder().create(Op::ClipByValue, {x, low.beside(x), high.beside(x)});
}

Expr clipWhereBounded(Expr x, Expr low, Expr high) {
  if (low && high)
    return clip(x, low, high);
  // Maximum and Minimum would give x only half the gradient at the bound.
  if (low)
    return where(less(x, low), low, x);
  return high ? where(greater(x, high), high, x) : x;
}

Expr norm(Expr x, double p, IntsRef axes, bool keepDims) {
  return root(reduceSum(absolutePower(x, p), axes, keepDims), p);
}

Expr vectorNorm(Expr x, double p, IntsRef axes, bool keepDims) {
  if (std::isinf(p))
    return reduce(p > 0 ? Op::ReduceMax : Op::ReduceMin, abs(x), axes, keepDims);
  return p == 0 ? reduceSum(cast(notEqual(x, 0), x.dtype()), axes, keepDims)
                : cast(norm(widenHalf(x), p, axes, keepDims), x.dtype());
}

Expr absolutePower(Expr x, double p) {
  if (p == 2)
    return unary(Op::Square, x);
  return p == 1 ? abs(x) : pow(abs(x), p);
}

Expr root(Expr sum, double p) {
  if (p == 1)
    return sum;
  const Expr isZero = equal(sum, 0);
  const Expr safe = where(isZero, 1, sum);
  return where(isZero, 0, p == 2 ? sqrt(safe) : pow(safe, 1 / p));
}

Expr numpyMatMul(Expr a, Expr b) {
  if (a.rank() == 0 || b.rank() == 0 || a.dim(-1) != b.dim(b.rank() == 1 ? 0 : -2))
    fail("cannot multiply matrices of shapes {} and {}", toString(a.shape()), toString(b.shape()));
  if (b.rank() == 1)
    return squeeze(numpyMatMul(a, unsqueeze(b, 1)), -1);
  if (b.rank() > 2)
    return a.rank() == 1 ? squeeze(matMul(unsqueeze(a, 0), b), -2) : matMul(a, b);
  Shape shape = a.shape();
  shape.back() = b.dim(1);
  const std::int64_t rows = elementCount(IntsRef(shape).drop_back());
  return reshape(matMul(reshape(a, {rows, a.dim(-1)}), b), shape);
}

Expr affine(Expr x, Expr weight, Expr bias) {
  const Expr product = matMul(x, weight, false, true);
  return bias ? product + bias : product;
}

void sortKeeping(Graph &graph, llvm::ArrayRef<std::string> kept) {
  const std::size_t outputCount = graph.outputs.size();
  for (const Node &node : graph.nodes())
    for (const ValueId value : node.results())
      if (llvm::is_contained(kept, graph.name(value).str()))
        graph.outputs.push_back({value});
  sortDepthFirst(graph);
  graph.outputs.resize(outputCount);
}

} // namespace gradfuse::importing
