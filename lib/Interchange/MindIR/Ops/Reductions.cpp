// Sums, extremes, norms and sorting.
#include "Common/Functions.h"
#include "MindIR/Importers.h"

#include <cmath>

namespace gradfuse::mindir {
namespace {

Ints axesOf(const Setting &setting, Expr x) { return axesOrAll(setting.integersOrNone(), x); }

Value importReduction(const Call &call) {
  const Expr x = call.tensor(0, call.resultDType(call.tensor(0).dtype()));
  const Setting axes = call.setting(1, "axis");
  if (call.op() == "ReduceSum" && call.setting(3, "skip_mode").flag() &&
      axes.integersOrNone().empty())
    return x;
  return reduce(call.mainOp(), x, axesOf(axes, x), call.setting(2, "keep_dims").flag());
}

Value importNanSum(const Call &call) {
  const Expr x = call.tensor(0, call.resultDType(call.tensor(0).dtype()));
  return reduceSum(isFloat(x.dtype()) ? where(unary(Op::IsNan, x), 0, x) : x,
                   axesOf(call.setting(1, "dim"), x), call.setting(2, "keepdim").flag());
}

Value importCountNonZero(const Call &call) {
  const Expr x = call.tensor(0);
  return reduceSum(cast(cast(x, DType::Bool), DType::Int64), axesOf(call.setting(1, "dim"), x),
                   false);
}

/// Whether two tensors have the same shape and elements.
Value importAllEqual(const Call &call) {
  const auto [a, b] = call.promoted();
  return a.shape() == b.shape() ? reduce(Op::ReduceMin, equal(a, b), axisRange(0, a.rank()), false)
                                : call.builder().scalar(DType::Bool, 0);
}

Value importArgExtreme(const Call &call) {
  const Expr x = call.tensor(0);
  return cast(indexOfExtremum(call.mainOp(), x, call.setting(1, "axis").axis(x.rank(), -1)),
              call.setting(2, "output_type").dtype(DType::Int32));
}

/// Without a dim, over all elements.
Value importArgExtremeExt(const Call &call) {
  const Expr given = call.tensor(0);
  const Expr x = call.has(1) ? given : flattenFrom(given, 0);
  const std::int64_t axis = call.setting(1, "dim").axis(x.rank(), 0);
  const Expr position = indexOfExtremum(call.mainOp(), x, axis);
  return call.setting(2, "keepdim").flag() ? unsqueeze(position, axis) : position;
}

/// Only the first of tied extremes gets a gradient.
Value importExtremeWithIndex(const Call &call) {
  const Expr x = call.tensor(0);
  const std::int64_t axis = call.setting(1, "axis").axis(x.rank(), 0);
  Expr index = unsqueeze(indexOfExtremum(call.mainOp(), x, axis), axis);
  Expr extreme = gatherElements(x, index, axis);
  if (!call.setting(2, "keep_dims").flag()) {
    index = squeeze(index, axis);
    extreme = squeeze(extreme, axis);
  }
  return call.op().ends_with("Dim") ? Value::tuple({extreme, index})
                                    : Value::tuple({index, extreme});
}

Value importCumulative(const Call &call) {
  const Expr x = call.tensor(0, call.resultDType(call.tensor(0).dtype()));
  Attrs attrs{{attr::axis, call.setting(1, "axis").axis(x.rank(), 0)}};
  if (call.op() != "CumsumExt")
    attrs.set({attr::exclusive, call.setting(2, "exclusive").flag()})
        .set({attr::reverse, call.setting(3, "reverse").flag()});
  return call.builder().create(call.mainOp(), {x}, attrs);
}

/// Var, Std, VarMean, StdMean and ReduceStd.
Value importSpread(const Call &call) {
  const DType dtype = call.floats(0).dtype();
  const Expr x = widenHalf(call.floats(0));
  const Ints axes = axesOf(call.setting(1, "axis"), x);
  const Expr mean = reduceMean(x, axes, true);
  const bool keepDims = call.setting(3, "keep_dims").flag();
  double count = 1;
  for (const std::int64_t axis : axes)
    count *= x.dim(axis);
  Expr spread = reduceSum(absolutePower(x - mean, 2), axes, keepDims) /
                (count - call.setting(2, "unbiased").real(1));
  if (!call.op().starts_with("Var"))
    spread = root(spread, 2);
  if (call.op() == "Var" || call.op() == "Std")
    return cast(spread, dtype);
  return Value::tuple({cast(spread, dtype), cast(reshape(mean, spread.shape()), dtype)});
}

Value importNorm(const Call &call) {
  const Expr x = call.tensor(0, call.resultDType(call.floats(0).dtype()));
  const Expr length =
      vectorNorm(x, call.setting(1, "p").real(2), axesOf(call.setting(2, "axis"), x),
                 call.setting(3, "keep_dims").flag());
  const double least = call.attribute("epsilon").real(0);
  return least > 0 ? maximum(length, least) : length;
}

Value importL2Normalize(const Call &call) {
  const Expr x = widenHalf(call.floats(0));
  const Expr squares = reduceSum(absolutePower(x, 2), axesOf(call.attribute("axis"), x), true);
  return cast(x / sqrt(maximum(squares, call.attribute("epsilon").real(1e-4))),
              call.floats(0).dtype());
}

Value importClipByNorm(const Call &call) {
  const Expr x = widenHalf(call.floats(0)), limit = call.tensor(1, x.dtype());
  return x * limit / maximum(norm(x, 2, axesOf(call.attribute("axis"), x), true), limit);
}

Value importLogSumExp(const Call &call) {
  const Expr x = call.floats(0);
  return logSumExp(x, axesOf(call.setting(1, "dim"), x), call.setting(2, "keepdim").flag());
}

Value topK(const Call &call, std::int64_t count, std::int64_t axis, bool largest) {
  const Expr x = call.tensor(0);
  const Exprs results = call.builder().createAll(
      {Op::TopK,
       {{attr::k, count}, {attr::axis, normalizeAxis(axis, x.rank())}, {attr::smallest, !largest}}},
      {x});
  const bool isClassic = call.op() == "TopK" || call.op() == "Sort";
  return Value::tuple({results[0], isClassic ? cast(results[1], DType::Int32) : results[1]});
}

Value importTopK(const Call &call) {
  return topK(call, call.setting(1, "k").integer(), call.setting(2, "dim").integer(-1),
              call.setting(3, "largest").flag(true));
}

Value importSort(const Call &call) {
  const std::int64_t axis = call.setting(1, "axis").integer(-1);
  const Value sorted =
      topK(call, call.tensor(0).dim(axis), axis, call.setting(2, "descending").flag());
  return call.op() == "ArgSort" ? sorted.items()[1] : sorted;
}

Value importKthValue(const Call &call) {
  const std::int64_t k = requireSize("k", call.setting(1, "k").integer());
  const std::int64_t axis = call.setting(2, "dim").axis(call.tensor(0).rank(), -1);
  return mapLeaves(topK(call, k, axis, false), [&](const Value &smallest) -> Value {
    const Expr last = slice(call.block().tensorOf(smallest), axis, k - 1, k);
    return call.setting(3, "keepdim").flag() ? last : squeeze(last, axis);
  });
}

Value importDistances(const Call &call) {
  const auto [a, b] = call.promoted();
  const Expr differences = unsqueeze(a, -2) - unsqueeze(b, -3);
  return vectorNorm(differences, call.setting(2, "p").real(2), {differences.rank() - 1}, false);
}

/// Whether fewer than k classes score above the label's.
Value importInTopK(const Call &call) {
  const Expr x = call.tensorOfRank(0, 2, 2);
  const Expr above = greater(x, gatherElements(x, unsqueeze(call.tensor(1), -1), 1));
  return less(reduceSum(cast(above, DType::Int64), {1}, false), call.setting(2, "k").real());
}

/// Whether any element of any tensor is infinite or NaN, as loss scaling asks.
Value importOverflow(const Call &call) {
  Expr isFinite = call.builder().scalar(DType::Bool, 1);
  for (const Expr x : call.tensorList())
    isFinite = logicalAnd(
        isFinite, reduce(Op::ReduceMin, unary(Op::IsFinite, x), axisRange(0, x.rank()), false));
  return logicalNot(isFinite);
}

Value importSquareSums(const Call &call) {
  const auto sumOf = [](Expr x) {
    return reduceSum(absolutePower(x, 2), axisRange(0, x.rank()), false);
  };
  return Value::tuple({sumOf(call.tensor(0)), sumOf(call.tensor(1))});
}

} // namespace

OpRows reductionOps() {
  return {
      {"ReduceSum SumExt", importReduction, Op::ReduceSum},
      {"ReduceMean MeanExt", importReduction, Op::ReduceMean},
      {"ReduceProd ProdExt", importReduction, Op::ReduceProd},
      {"ReduceMax Max ReduceAny Any AnyExt", importReduction, Op::ReduceMax},
      {"ReduceMin Min ReduceAll", importReduction, Op::ReduceMin},
      {"Argmax", importArgExtreme, Op::Argmax},
      {"Argmin", importArgExtreme, Op::Argmin},
      {"ArgMaxExt", importArgExtremeExt, Op::Argmax},
      {"ArgMinExt ArgminV2", importArgExtremeExt, Op::Argmin},
      {"ArgMaxWithValue MaxDim", importExtremeWithIndex, Op::Argmax},
      {"ArgMinWithValue MinDim", importExtremeWithIndex, Op::Argmin},
      {"CumSum CumsumExt", importCumulative, Op::CumSum},
      {"CumProd", importCumulative, Op::CumProd},
      {"Var Std VarMean StdMean ReduceStd", importSpread, Op::ReduceSum},
      {"LpNorm LpNormV2 Norm LinalgVectorNorm", importNorm, Op::ReduceSum},
      {"L2Normalize", importL2Normalize, Op::ReduceSum},
      {"ClipByNorm", importClipByNorm, Op::ReduceSum},
      {"LogSumExp", importLogSumExp, Op::ReduceSum},
      {"TopK TopkExt", importTopK, Op::TopK},
      {"Sort SortExt ArgSort", importSort, Op::TopK},
      {"Kthvalue", importKthValue, Op::TopK},
      {"Nansum", importNanSum, Op::ReduceSum},
      {"CountNonZero", importCountNonZero, Op::ReduceSum},
      {"EqualExt", importAllEqual, Op::ReduceMin},
      {"Cdist", importDistances, Op::ReduceSum},
      {"InTopK", importInTopK, Op::ReduceSum},
      {"AllFinite FloatStatus", importOverflow, Op::IsFinite},
      {"SquareSumAll", importSquareSums, Op::ReduceSum},
  };
}

} // namespace gradfuse::mindir
