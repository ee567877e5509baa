// Formulas for reductions and scans.
#include "Common/Building.h"
#include "Onnx/Export/Formulas.h"

#include <llvm/ADT/STLExtras.h>

#include <array>
#include <cmath>

namespace gradfuse::onnx::exporting {
namespace {

/// In the IR NaN wins, while ONNX leaves that to the runtime.
Expr extremeOrNan(const FormulaCall &call) {
  const Expr x = call.in[0];
  const Expr hasNan = call.build.create(Op::ReduceMax, {unary(Op::IsNan, x)}, call.attrs);
  return where(hasNan, NAN, call.build.create(call.op, {x}, call.attrs));
}

Expr placeOfExtremeOrNan(const FormulaCall &call) {
  const Expr x = call.in[0];
  const Expr isNan = unary(Op::IsNan, x);
  return where(reduce(Op::ReduceMax, isNan, {call.attrs.get(attr::axis)}, false),
               call.build.create(Op::Argmax, {isNan}, call.attrs),
               call.build.create(call.op, {x}, call.attrs));
}

/// onnxruntime ranks no uint64. With the top bit flipped, int64 has the same order.
Exprs rankAsSigned(const FormulaCall &call) {
  const auto flipped = [](Expr x) { return binary(Op::BitwiseXor, x, -0x1p63); };
  Exprs results =
      call.build.createAll({call.op, call.attrs}, {flipped(cast(call.in[0], DType::Int64))});
  if (call.op != Op::Argmax && call.op != Op::Argmin)
    results[0] = flipped(results[0]);
  return results;
}

/// Each round doubles the number of factors that an element has gathered.
Expr runningProduct(Expr x, const Attrs &attrs) {
  const std::int64_t axis = attrs.get(attr::axis), size = x.dim(axis);
  const bool isReversed = attrs.get(attr::reverse);
  const auto delayed = [&](Expr factors, std::int64_t by) {
    Ints pads(2 * x.rank(), 0);
    pads[isReversed ? x.rank() + axis : axis] = by;
    const std::int64_t first = isReversed ? by : 0;
    return slice(importing::pad(factors, pads, 1), axis, first, first + size);
  };
  Expr product = attrs.get(attr::exclusive) ? delayed(widenHalf(x), 1) : widenHalf(x);
  for (std::int64_t gathered = 1; gathered < size; gathered *= 2)
    product = product * delayed(product, gathered);
  return product;
}

/// onnxruntime reduces integers through float64, which neither keeps the low bits nor wraps. The
/// last element of a scan does both.
Expr reduceByScan(const FormulaCall &call) {
  Expr x = call.in[0];
  if (x.type().elements() == 0)
    return call.build.splat(x.dtype(), call.results[0].shape, call.op == Op::ReduceSum ? 0 : 1);
  for (const std::int64_t axis : call.attrs.get(attr::axes)) {
    const Attrs along{{attr::axis, axis}};
    x = call.op == Op::ReduceSum ? call.build.create(Op::CumSum, {x}, along)
                                 : runningProduct(x, along);
    x = slice(x, axis, x.dim(axis) - 1, x.dim(axis));
  }
  return reshape(x, call.results[0].shape);
}

} // namespace

Exprs reductionFormula(const FormulaCall &call) {
  const Expr x = call.in[0];
  if (opInfo(call.op).kind == OpKind::Reduction && call.attrs.get(attr::axes).empty())
    return {x};
  constexpr std::array ranking{Op::ReduceMax, Op::ReduceMin, Op::Argmax, Op::Argmin, Op::TopK};
  if (x.dtype() == DType::UInt64 && llvm::is_contained(ranking, call.op))
    return rankAsSigned(call);
  switch (call.op) {
  case Op::ReduceSum:
  case Op::ReduceProd:
    return isFloat(x.dtype()) ? Exprs() : Exprs{reduceByScan(call)};
  case Op::ReduceMax:
  case Op::ReduceMin:
    return isFloat(x.dtype()) ? Exprs{extremeOrNan(call)} : Exprs();
  case Op::Argmax:
  case Op::Argmin:
    return isFloat(x.dtype()) ? Exprs{placeOfExtremeOrNan(call)} : Exprs();
  case Op::ElemAny:
    return {reshape(reduce(Op::ReduceMax, greater(x, 0), axisRange(0, x.rank()), false), {1})};
  case Op::CumProd:
    return {runningProduct(x, call.attrs)};
  default:
    return {};
  }
}

} // namespace gradfuse::onnx::exporting
