#include "Kernels/Taps.h"

#include <algorithm>

namespace gradfuse::kernels {

Taps::Taps(const Window &window, IntsRef input, IntsRef output) {
  // Each round appends an axis to the cells and to the stops.
  for (std::size_t axis = 0; axis < window.kernel.size(); ++axis) {
    const std::int64_t size = input[axis + 2];
    const auto extend = [&](std::int64_t outer, std::int64_t cell, std::int64_t stop) {
      const std::int64_t index =
          stop * window.strides[axis] + cell * window.dilations[axis] - window.padBefore[axis];
      if (index >= size + window.padAfter[axis])
        return overhang;
      if (outer < 0 || index < 0 || index >= size)
        return std::min(outer, padding);
      return outer * size + index;
    };
    const std::int64_t newCells = window.kernel[axis], newStops = output[axis + 2];
    std::vector<std::int64_t> positions;
    positions.reserve(elementCount({cells, newCells, stops, newStops}));
    for (std::int64_t outerCell = 0; outerCell < cells; ++outerCell)
      for (std::int64_t cell = 0; cell < newCells; ++cell)
        for (std::int64_t outerStop = 0; outerStop < stops; ++outerStop)
          for (std::int64_t stop = 0; stop < newStops; ++stop)
            positions.push_back(extend(at(outerCell, outerStop), cell, stop));
    positions_ = std::move(positions);
    cells *= newCells;
    stops *= newStops;
    area *= size;
  }
}

} // namespace gradfuse::kernels
