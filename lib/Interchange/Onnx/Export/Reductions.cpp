// Formulas for reductions and scans.
#include "Common/Building.h"
#include "Onnx/Export/Formulas.h"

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

} // namespace

Exprs reductionFormula(const FormulaCall &call) {
  const Expr x = call.in[0];
  if (opInfo(call.op).kind == OpKind::Reduction && call.attrs.get(attr::axes).empty())
    return {x};
  switch (call.op) {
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
