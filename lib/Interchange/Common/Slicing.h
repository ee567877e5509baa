// Slices and paddings beyond those that are one IR op. Pads are in the order of attr::pads.
#pragma once

#include "Common/Building.h"

namespace gradfuse::importing {

struct SliceRange {
  std::int64_t begin, end, step;
};

/// Python's rules for a slice of `size` elements.
SliceRange clampSlice(SliceRange range, std::int64_t size);

/// Cuts off what negative pads remove, and sets them to zero.
Expr cropNegativePads(Expr x, Ints &pads);

Expr padWithElements(Expr x, IntsRef pads, std::string_view mode);

Expr padWithValue(Expr x, IntsRef pads, Expr value);

} // namespace gradfuse::importing
