// Slices, reversals and paddings beyond one IR op. Pads are in the order of attr::pads.
#pragma once

#include "Common/Building.h"

namespace gradfuse::importing {

struct SliceRange {
  std::int64_t begin, end, step;
};

/// Python's rules for a slice of `size` elements.
SliceRange clampSlice(SliceRange range, std::int64_t size);

/// Reverses the elements along an axis.
Expr flip(Expr x, std::int64_t axis);

/// Reverses the first elements along `axis`, as many as `lengths` gives for each row of the batch.
/// Both axes are normalized.
Expr reverseSequences(Expr x, Expr lengths, std::int64_t axis, std::int64_t batchAxis);

/// Moves the elements along an axis by `shift` places, around its end.
Expr roll(Expr x, std::int64_t axis, std::int64_t shift);

/// Cuts off what negative pads remove, and sets them to zero.
Expr cropNegativePads(Expr x, Ints &pads);

/// `mode` is "edge", "reflect" or "wrap".
Expr padWithElements(Expr x, IntsRef pads, std::string_view mode);

/// `value` has one element, which need not be a constant.
Expr padWithValue(Expr x, IntsRef pads, Expr value);

} // namespace gradfuse::importing
