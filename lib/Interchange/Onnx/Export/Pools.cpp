// Formulas for the gradients of pools, and for the pools on which runtimes or ONNX's releases
// disagree. They gather the elements of each window, or scatter to them.
#include "Common/Building.h"
#include "Onnx/Export/Formulas.h"
#include "Onnx/Export/WindowTables.h"
#include "gradfuse/IR/Window.h"

#include <algorithm>
#include <cmath>

namespace gradfuse::onnx::exporting {
namespace {

/// Whether ONNX's own pool means the same everywhere.
bool isPlainPool(const FormulaCall &call) {
  const Expr x = call.in[0];
  const Window window(call.attrs.without(attr::ceilMode), call.attrs.get(attr::kernelSize));
  for (std::size_t axis = 0; axis < window.kernel.size(); ++axis)
    if (window.dilations[axis] > 1 ||
        std::max(window.padBefore[axis], window.padAfter[axis]) >= window.kernel[axis] ||
        window.padBefore[axis] + x.dim(2 + axis) + window.padAfter[axis] < window.kernel[axis])
      return false;
  return widenHalf(x.dtype()) == DType::Float32 &&
         IntsRef(window.outputSize(IntsRef(x.shape()).drop_front(2))) ==
             IntsRef(call.results[0].shape).drop_front(2);
}

/// [N, C, windows]: where the first maximum of each window lies.
Expr placesOfMaxima(Expr x, const WindowTables &tables) {
  const Expr cells = gather(importing::flattenFrom(x, 2), tables.places, 2);
  const Expr best = importing::indexOfExtremum(Op::Argmax, cells, 3);
  const Expr rowStarts = importing::iota(x.builder(), cells.dim(2)) * cells.dim(3);
  return gather(importing::flattenFrom(tables.places, 0), rowStarts + best, 0);
}

/// The maximum of a window that holds only padding.
Expr lowestOf(Builder &build, DType dtype) {
  if (isFloat(dtype))
    return build.scalar(dtype, -INFINITY);
  const bool isSigned = isInteger(dtype) && !isUnsigned(dtype);
  return build.scalar(dtype, isSigned ? -std::ldexp(1, 8 * byteWidth(dtype) - 1) : 0);
}

Exprs maximaWithPlaces(const FormulaCall &call) {
  const Expr x = call.in[0];
  const WindowTables tables(call.build, call.attrs, x.shape());
  const Expr places = placesOfMaxima(x, tables), isEmpty = equal(tables.insideCount, 0);
  const Expr maxima = importing::gatherElements(importing::flattenFrom(x, 2), places, 2);
  const Shape &shape = call.results[0].shape;
  return {reshape(where(isEmpty, lowestOf(call.build, x.dtype()), maxima), shape),
          reshape(where(isEmpty, -1, places), shape)};
}

Expr gradientOfMaxima(const FormulaCall &call) {
  const Expr x = call.in[0];
  const WindowTables tables(call.build, call.attrs, x.shape());
  const Expr dy = where(equal(tables.insideCount, 0), 0, importing::flattenFrom(call.in[2], 2));
  return reshape(importing::scatterElements(importing::flattenFrom(fullLike(x, 0), 2),
                                            placesOfMaxima(x, tables), dy, 2, ScatterMode::Add),
                 x.shape());
}

Expr inFloats(Expr x) { return isFloat(x.dtype()) ? widenHalf(x) : cast(x, DType::Float64); }

Expr averages(const FormulaCall &call) {
  const Expr x = inFloats(call.in[0]);
  const WindowTables tables(call.build, call.attrs, x.shape());
  return reshape(reduceSum(tables.cellsOf(x), {3}, false) / cast(tables.divisor, x.dtype()),
                 call.results[0].shape);
}

Expr gradientOfAverages(const FormulaCall &call) {
  const Expr dy = importing::flattenFrom(inFloats(call.in[0]), 2);
  const Shape &image = call.results[0].shape;
  const WindowTables tables(call.build, call.attrs, image);
  return tables.sumInto(image, unsqueeze(dy / cast(tables.divisor, dy.dtype()), 3));
}

} // namespace

Exprs poolFormula(const FormulaCall &call) {
  switch (call.op) {
  case Op::MaxPool:
  case Op::MaxPool3D:
    return isPlainPool(call) ? Exprs() : Exprs{maximaWithPlaces(call).front()};
  case Op::MaxPoolWithArgmax:
    return maximaWithPlaces(call);
  case Op::MaxPoolGrad:
  case Op::MaxPool3DGrad:
    return {gradientOfMaxima(call)};
  case Op::AvgPool:
  case Op::AvgPool3D:
    return isPlainPool(call) ? Exprs() : Exprs{averages(call)};
  case Op::AvgPoolGrad:
  case Op::AvgPool3DGrad:
    return {gradientOfAverages(call)};
  default:
    return {};
  }
}

} // namespace gradfuse::onnx::exporting
