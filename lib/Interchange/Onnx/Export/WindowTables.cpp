#include "Onnx/Export/WindowTables.h"

#include "Common/Building.h"
#include "gradfuse/IR/Window.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::onnx::exporting {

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

Expr WindowTables::cellsOf(Expr x) const {
  return where(isInside, gather(importing::flattenFrom(x, 2), places, 2), 0);
}

Expr WindowTables::sumInto(const Shape &image, Expr cells) const {
  using importing::flattenFrom;
  const Expr terms = flattenFrom(where(isInside, cells, 0), 2);
  const Expr zeros = flattenFrom(cells.builder().splat(cells.dtype(), image, 0), 2);
  const Expr indices = broadcastTo(flattenFrom(places, 0), terms.shape());
  return reshape(importing::scatterElements(zeros, indices, terms, 2, ScatterMode::Add), image);
}

} // namespace gradfuse::onnx::exporting
