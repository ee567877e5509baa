#pragma once

#include "gradfuse/IR/Type.h"

#include <vector>

namespace gradfuse {

/// Where a layout puts each element. In every format the position is a sum of two parts, when the
/// extended shape is read as a matrix: element (i, j) lies at rows[i] + columns[j].
struct ElementPlacement {
  std::vector<std::int64_t> rows;
  std::vector<std::int64_t> columns;
};

/// The type must have elements, and a layout that is not row-major.
ElementPlacement placementOf(const Type &type);

} // namespace gradfuse
