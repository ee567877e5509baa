// Ops that order values, or look them up among others.
#include "Torch/Importers.h"

#include "Torch/Ops/Shared.h"

namespace gradfuse::torch {
namespace {

Exprs firstInOrder(Expr x, std::int64_t axis, std::int64_t count, bool isAscending) {
  return x.builder().createAll(
      {Op::TopK, {{attr::k, count}, {attr::axis, axis}, {attr::smallest, isAscending}}},
      {asKeys(x)});
}

Results importTopK(const Call &call) {
  call.ignore({"sorted"});
  const Expr x = withAxis(call.self());
  return firstInOrder(x, call.axis("dim", x.rank(), -1), call.integer("k"),
                      !call.flag("largest", true));
}

Results importSort(const Call &call) {
  call.ignore({"stable"});
  const Expr x = withAxis(call.self());
  const std::int64_t axis = call.axis("dim", x.rank(), -1);
  const Exprs sorted = firstInOrder(x, axis, x.dim(axis), !call.flag("descending"));
  return call.op() == "argsort" ? Exprs{sorted[1]} : sorted;
}

/// The median of an even number is the lower of the middle two.
Results importRanked(const Call &call) {
  call.ignore({"keepdim"});
  const bool isOfAll = call.op() == "median" && !call.has("dim");
  const Expr x = isOfAll ? flattenFrom(call.self(), 0) : withAxis(call.self());
  const std::int64_t axis = call.axis("dim", x.rank(), -1);
  const std::int64_t rank = requireSize("k", call.integer("k", (x.dim(axis) + 1) / 2));
  Exprs ranked = firstInOrder(x, axis, rank, true);
  for (Expr &part : ranked)
    part = slice(part, axis, rank - 1, rank);
  return ranked;
}

/// Counts the boundaries below each value.
Results importSearch(const Call &call) {
  call.ignore({"out_int32"});
  const int listAt = call.op() == "bucketize" ? 1 : 0;
  const DType dtype = call.commonType(0, 1);
  const Expr boundaries = unsqueeze(call.operand(listAt, dtype), -2),
             values = unsqueeze(withAxis(call.operand(1 - listAt, dtype)), -1);
  const bool isRight = call.text("side", call.flag("right") ? "right" : "left") == "right";
  const Expr isAbove = binary(isRight ? Op::Greater : Op::GreaterEqual, boundaries, values);
  return reduceSum(cast(logicalNot(isAbove), DType::Int64), {-1}, false);
}

Results importIsIn(const Call &call) {
  call.ignore({"assume_unique"});
  const DType dtype = call.commonType(0, 1);
  const Expr matches =
      equal(unsqueeze(call.operand(0, dtype), -1), flattenFrom(call.operand(1, dtype), 0));
  const Expr isIn = reduce(Op::ReduceMax, matches, {-1}, false);
  return call.flag("invert") ? logicalNot(isIn) : isIn;
}

} // namespace

OpRows sortingOps() {
  return {
      {"topk", importTopK, Op::TopK},
      {"sort argsort", importSort, Op::TopK},
      {"kthvalue median", importRanked, Op::TopK},
      {"bucketize searchsorted", importSearch, Op::ReduceSum},
      {"isin", importIsIn, Op::Equal},
  };
}

} // namespace gradfuse::torch
