// Reductions, running sums and selection along an axis.
#include "Common/Functions.h"
#include "Common/Slicing.h"
#include "Onnx/Ops/Families.h"

namespace gradfuse::onnx {
namespace {

using Reducer = Expr (*)(Expr x, IntsRef axes, bool keepDims);

template <Reducer Reduce> Bindings importReduction(const NodeView &node) {
  const Expr x = node.input(0);
  Ints axes = normalizeAxes(node.listFrom("axes", 1), x.rank());
  if (axes.empty() && !node.flag("noop_with_empty_axes"))
    axes = axisRange(0, x.rank());
  return {Reduce(x, axes, node.flag("keepdims", true))};
}

template <Op TheOp> Expr reduceBy(Expr x, IntsRef axes, bool keepDims) {
  return reduce(TheOp, x, axes, keepDims);
}

/// Computes in a float type that is wide enough for squares and sums.
template <Reducer Reduce> Expr inFloat(Expr x, IntsRef axes, bool keepDims) {
  const Expr wide = isFloat(x.dtype()) ? widenHalf(x) : cast(x, DType::Float64);
  return cast(Reduce(wide, axes, keepDims), x.dtype());
}

Expr meanOfAnyType(Expr x, IntsRef axes, bool keepDims) {
  return (isFloat(x.dtype()) ? reduceMean : inFloat<reduceMean>)(x, axes, keepDims);
}

template <int P> Expr normOf(Expr x, IntsRef axes, bool keepDims) {
  return norm(x, P, axes, keepDims);
}

Expr sumOfSquares(Expr x, IntsRef axes, bool keepDims) {
  return reduceSum(absolutePower(x, 2), axes, keepDims);
}

Expr logOfSum(Expr x, IntsRef axes, bool keepDims) { return log(reduceSum(x, axes, keepDims)); }

template <Op TheOp> Bindings importArgExtreme(const NodeView &node) {
  const Expr x = node.input(0);
  const std::int64_t axis = node.axis(x.rank(), 0);
  const std::int64_t last = x.dim(axis) - 1;
  const bool fromEnd = node.flag("select_last_index");
  Expr index = indexOfExtremum(TheOp, fromEnd ? flip(x, axis) : x, axis);
  if (fromEnd)
    index = static_cast<double>(last) - index;
  return {node.flag("keepdims", true) ? unsqueeze(index, axis) : index};
}

template <Op TheOp> Bindings importCumulative(const NodeView &node) {
  const Expr x = node.input(0);
  return {node.builder().create(TheOp, {x},
                                {{attr::axis, normalizeAxis(node.constantInteger(1), x.rank())},
                                 {attr::exclusive, node.flag("exclusive")},
                                 {attr::reverse, node.flag("reverse")}})};
}

Bindings importTopK(const NodeView &node) {
  const Expr x = node.input(0);
  const Attrs attrs{{attr::k, node.has(1) ? node.constantInteger(1) : node.integer("k")},
                    {attr::axis, node.axis(x.rank(), -1)},
                    {attr::smallest, !node.flag("largest", true)}};
  const Exprs results = node.builder().createAll({Op::TopK, attrs}, {x});
  return {results[0], results[1]};
}

} // namespace

OpRows reductionOps() {
  return {
      {"ArgMax", importArgExtreme<Op::Argmax>, Op::Argmax},
      {"ArgMin", importArgExtreme<Op::Argmin>, Op::Argmin},
      {"CumProd", importCumulative<Op::CumProd>, Op::CumProd},
      {"CumSum", importCumulative<Op::CumSum>, Op::CumSum},
      {"ReduceL1", importReduction<normOf<1>>, Op::ReduceSum},
      {"ReduceL2", importReduction<inFloat<normOf<2>>>, Op::ReduceSum},
      {"ReduceLogSum", importReduction<inFloat<logOfSum>>, Op::ReduceSum},
      {"ReduceLogSumExp", importReduction<inFloat<logSumExp>>, Op::ReduceSum},
      {"ReduceMax", importReduction<reduceBy<Op::ReduceMax>>, Op::ReduceMax},
      {"ReduceMean", importReduction<meanOfAnyType>, Op::ReduceMean},
      {"ReduceMin", importReduction<reduceBy<Op::ReduceMin>>, Op::ReduceMin},
      {"ReduceProd", importReduction<reduceBy<Op::ReduceProd>>, Op::ReduceProd},
      {"ReduceSum", importReduction<reduceSum>, Op::ReduceSum},
      {"ReduceSumSquare", importReduction<sumOfSquares>, Op::ReduceSum},
      {"TopK", importTopK, Op::TopK},
  };
}

} // namespace gradfuse::onnx
