// Formulas for the gradients of pools, and for the pools on which runtimes or ONNX's releases
// disagree. They gather the elements of each window, or scatter to them.
#include "Common/Building.h"
#include "Onnx/Export/Formulas.h"
#include "gradfuse/IR/Window.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <cmath>

namespace gradfuse::onnx::exporting {
namespace {

/// Tables with a row for each window, over the flattened spatial axes.
struct WindowTables {
  WindowTables(Builder &build, const Attrs &attrs, IntsRef image);

  /// [windows, cells]: the element under each cell. A cell in the padding repeats another one, in a
  /// way that leaves the window's first maximum where it is.
  Expr places;
  /// [windows, cells]: whether the cell lies in the image.
  Expr isInside;
  /// [windows]: the cells that lie in the image, and what an average divides by.
  Expr insideCount, divisor;
};

/// Each axis gives small tables, which broadcast to the whole ones. So the file stays small.
WindowTables::WindowTables(Builder &build, const Attrs &attrs, IntsRef image) {
  const Window window(attrs, attrs.get(attr::kernelSize));
  const IntsRef sizes = image.drop_front(2);
  const Shape stops = window.outputSize(sizes);
  const std::size_t rank = sizes.size();
  places = build.scalar(DType::Int64, 0);
  isInside = build.scalar(DType::Bool, 1);
  insideCount = divisor = build.scalar(DType::Int64, 1);
  for (std::size_t axis = 0; axis < rank; ++axis) {
    Ints taps, inside, insideCounts, paddedCounts;
    const auto isInImage = [&](std::int64_t tap) { return tap >= 0 && tap < sizes[axis]; };
    for (std::int64_t stop = 0; stop < stops[axis]; ++stop) {
      Ints row;
      for (std::int64_t cell = 0; cell < window.kernel[axis]; ++cell)
        row.push_back(stop * window.strides[axis] + cell * window.dilations[axis] -
                      window.padBefore[axis]);
      const auto *first = llvm::find_if(row, isInImage);
      for (const std::int64_t tap : row) {
        taps.push_back(isInImage(tap) ? tap : first == row.end() ? 0 : *first);
        inside.push_back(isInImage(tap) ? 1 : 0);
      }
      insideCounts.push_back(llvm::count_if(row, isInImage));
      paddedCounts.push_back(llvm::count_if(
          row, [&](std::int64_t tap) { return tap < sizes[axis] + window.padAfter[axis]; }));
    }
    Shape byStop(2 * rank, 1);
    byStop[axis] = stops[axis];
    Shape byCell = byStop;
    byCell[rank + axis] = window.kernel[axis];
    const auto table = [&](DType dtype, const Shape &shape, IntsRef values) {
      return build.constant(Literal::ofIntegers(dtype, shape, values));
    };
    places = places * sizes[axis] + table(DType::Int64, byCell, taps);
    isInside = logicalAnd(isInside, table(DType::Bool, byCell, inside));
    insideCount = insideCount * table(DType::Int64, byStop, insideCounts);
    divisor = divisor * table(DType::Int64, byStop,
                              attrs.get(attr::countIncludePad) ? paddedCounts : insideCounts);
  }
  const std::int64_t windows = elementCount(stops), cells = elementCount(window.kernel);
  places = reshape(places, {windows, cells});
  isInside = reshape(isInside, {windows, cells});
  insideCount = reshape(insideCount, {windows});
  divisor = reshape(maximum(divisor, 1), {windows});
}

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
  const Expr best =
      x.builder().create(Op::Argmax, {cells}, {{attr::axis, 3}, {attr::dstType, DType::Int64}});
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
  const Expr cells =
      where(tables.isInside, gather(importing::flattenFrom(x, 2), tables.places, 2), 0);
  return reshape(reduceSum(cells, {3}, false) / cast(tables.divisor, x.dtype()),
                 call.results[0].shape);
}

Expr gradientOfAverages(const FormulaCall &call) {
  using importing::flattenFrom;
  const Expr dy = flattenFrom(inFloats(call.in[0]), 2);
  const Shape &image = call.results[0].shape;
  const WindowTables tables(call.build, call.attrs, image);
  const Expr shares = flattenFrom(
      where(tables.isInside, unsqueeze(dy / cast(tables.divisor, dy.dtype()), 3), 0), 2);
  const Expr places = broadcastTo(flattenFrom(tables.places, 0), shares.shape());
  const Expr zeros = flattenFrom(call.build.splat(dy.dtype(), image, 0), 2);
  return reshape(importing::scatterElements(zeros, places, shares, 2, ScatterMode::Add), image);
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
