// Reductions and scans.
#include "Torch/Importers.h"

#include "Common/Functions.h"
#include "Torch/Ops/Shared.h"
#include <cmath>

namespace gradfuse::torch {
namespace {

Ints reducedAxes(const Call &call, Expr x) { return axesOrAll(call.integers("dim"), x); }

Expr reduceAsAsked(const Call &call, Op op, Expr x) {
  return reduce(op, x, reducedAxes(call, x), call.flag("keepdim"));
}

Results importReduction(const Call &call) {
  return reduceAsAsked(call, call.mainOp(), call.input());
}
Results importAnyOrAll(const Call &call) {
  const Expr x = call.operand(0, DType::Bool);
  // Unlike the others, these reduce nothing for an empty list.
  const bool isOfNone = call.has("dim") && call.integers("dim").empty();
  return reduce(call.mainOp(), x, isOfNone ? Ints() : reducedAxes(call, x), call.flag("keepdim"));
}

Results importIgnoringNan(const Call &call) {
  const Expr x = call.input(), isNumber = equal(x, x);
  const Expr sum = reduceAsAsked(call, Op::ReduceSum, where(isNumber, x, 0));
  return call.op() == "nansum"
             ? sum
             : sum / reduceAsAsked(call, Op::ReduceSum, cast(isNumber, x.dtype()));
}

Results importCountNonzero(const Call &call) {
  return reduceAsAsked(call, Op::ReduceSum, cast(call.operand(0, DType::Bool), DType::Int64));
}

Results importArgExtremum(const Call &call) {
  call.ignore({"keepdim"});
  const Expr x = call.has("dim") ? withAxis(call.self()) : flattenFrom(call.self(), 0);
  return indexOfExtremum(call.mainOp(), asKeys(x), call.axis("dim", x.rank()));
}

/// Along an axis, only the first extremum gets a gradient. Over all, ties share it.
Results importExtremum(const Call &call) {
  const bool isMax = call.mainOp() == Op::ReduceMax;
  if (call.has("other"))
    return binary(isMax ? Op::Maximum : Op::Minimum, call.input(0), call.input(1));
  if (!call.has("dim"))
    return importReduction(call);
  call.ignore({"keepdim"});
  const Expr x = withAxis(call.self());
  const std::int64_t axis = call.axis("dim", x.rank());
  const Expr index =
      unsqueeze(indexOfExtremum(isMax ? Op::Argmax : Op::Argmin, asKeys(x), axis), axis);
  return {gatherElements(x, index, axis), index};
}

Results importMoments(const Call &call) {
  const Expr x = call.input();
  const Ints axes = reducedAxes(call, x);
  const Expr mean = reduceMean(x, axes, true);
  const Expr squares = reduceAsAsked(call, Op::ReduceSum, absolutePower(x - mean, 2));
  const double count = static_cast<double>(x.type().elements()) /
                       static_cast<double>(std::max<std::int64_t>(mean.type().elements(), 1));
  const double correction = call.real("correction", call.flag("unbiased", true) ? 1 : 0);
  const Expr variance = squares / std::max(count - correction, 0.0);
  return {call.op().starts_with("std") ? root(variance, 2) : variance, mean};
}

Results importLogSumExp(const Call &call) {
  const Expr x = call.input();
  return logSumExp(x, reducedAxes(call, x), call.flag("keepdim"));
}

Results importNorm(const Call &call) {
  const Expr x = call.input();
  const Ints axes =
      call.op() == "linalg_matrix_norm" && !call.has("dim") ? Ints{-2, -1} : reducedAxes(call, x);
  const bool isOfMatrix = call.op() == "linalg_matrix_norm" ||
                          (call.op() == "linalg_norm" && axes.size() == 2 && call.has("ord"));
  const bool isFrobenius =
      !call.has("ord") || (call.value("ord").as<std::string>() && call.text("ord") == "fro");
  if (isOfMatrix && !isFrobenius)
    fail("of the norms of a matrix, only Frobenius's is supported");
  return vectorNorm(x, isFrobenius ? call.real("p", 2) : call.real("ord"), axes,
                    call.flag("keepdim"));
}

Results importScan(const Call &call) {
  const Expr x = withAxis(call.input());
  return call.builder().create(call.mainOp(), {x}, {{attr::axis, call.axis("dim", x.rank())}});
}

/// A scan in rounds. Each combines every element with the one `distance` before it, and doubles
/// that.
Exprs scanByDoubling(Exprs columns, std::int64_t axis,
                     llvm::function_ref<Exprs(const Exprs &earlier, const Exprs &later)> combine) {
  const std::int64_t length = columns[0].dim(axis);
  for (std::int64_t distance = 1; distance < length; distance *= 2) {
    Exprs earlier, later;
    for (const Expr column : columns) {
      earlier.push_back(slice(column, axis, 0, length - distance));
      later.push_back(slice(column, axis, distance, length));
    }
    const Exprs combined = combine(earlier, later);
    for (std::size_t index = 0; index < columns.size(); ++index)
      columns[index] = concat({slice(columns[index], axis, 0, distance), combined[index]}, axis);
  }
  return columns;
}

Results importRunningExtremum(const Call &call) {
  const Expr x = withAxis(call.input());
  const std::int64_t axis = call.axis("dim", x.rank());
  const Expr positions = broadcastTo(iota(call.builder(), x.dim(axis), axis, x.rank()), x.shape());
  const Expr index =
      scanByDoubling({detached(x), positions}, axis, [&](const Exprs &earlier, const Exprs &later) {
        const Expr wins =
            logicalOr(binary(call.mainOp(), later[0], earlier[0]), notEqual(later[0], later[0]));
        return Exprs{where(wins, later[0], earlier[0]), where(wins, later[1], earlier[1])};
      })[1];
  return {gatherElements(x, index, axis), index};
}

Results importLogCumSumExp(const Call &call) {
  const Expr x = withAxis(call.input());
  return scanByDoubling({x}, call.axis("dim", x.rank()),
                        [](const Exprs &earlier, const Exprs &later) {
                          return Exprs{logAddExp(earlier[0], later[0])};
                        });
}

Results importDiff(const Call &call) {
  Exprs parts{call.inWorkingType("prepend"), call.input(), call.inWorkingType("append")};
  llvm::erase_if(parts, [](Expr part) { return !part; });
  const std::int64_t axis = call.axis("dim", call.self().rank(), -1);
  Expr x = concat(parts, axis);
  for (std::int64_t order = listSize(call.integer("n", 1)); order > 0 && x.dim(axis) > 0; --order) {
    x = slice(x, axis, 1, x.dim(axis)) - slice(x, axis, 0, x.dim(axis) - 1);
    x = call.result().dtype == DType::Bool ? abs(x) : x;
  }
  return x;
}

} // namespace

OpRows reductionOps() {
  return {
      {"sum", importReduction, Op::ReduceSum},
      {"mean", importReduction, Op::ReduceMean},
      {"prod", importReduction, Op::ReduceProd},
      {"amax", importReduction, Op::ReduceMax},
      {"amin", importReduction, Op::ReduceMin},
      {"aminmax",
       [](const Call &c) -> Results {
         return {reduceAsAsked(c, Op::ReduceMin, c.input()),
                 reduceAsAsked(c, Op::ReduceMax, c.input())};
       },
       Op::ReduceMax},
      {"max", importExtremum, Op::ReduceMax},
      {"min", importExtremum, Op::ReduceMin},
      {"any", importAnyOrAll, Op::ReduceMax},
      {"all", importAnyOrAll, Op::ReduceMin},
      {"argmax", importArgExtremum, Op::Argmax},
      {"argmin", importArgExtremum, Op::Argmin},
      {"nansum nanmean", importIgnoringNan, Op::ReduceSum},
      {"count_nonzero", importCountNonzero, Op::ReduceSum},
      {"var std var_mean std_mean", importMoments, Op::ReduceSum},
      {"logsumexp special_logsumexp", importLogSumExp, Op::ReduceSum},
      {"norm frobenius_norm linalg_norm linalg_vector_norm linalg_matrix_norm", importNorm,
       Op::ReduceSum},
      {"cumsum", importScan, Op::CumSum},
      {"cumprod", importScan, Op::CumProd},
      {"cummax", importRunningExtremum, Op::GreaterEqual},
      {"cummin", importRunningExtremum, Op::LessEqual},
      {"logcumsumexp", importLogCumSumExp, Op::Log1p},
      {"diff", importDiff, Op::Sub},
  };
}

} // namespace gradfuse::torch
