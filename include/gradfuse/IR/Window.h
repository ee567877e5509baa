#pragma once

#include "gradfuse/IR/Attrs.h"

namespace gradfuse {

/// How a convolution's or pool's window slides over the spatial axes.
struct Window {
  /// Reads and checks strides, dilations, pads and ceil_mode.
  Window(const Attrs &attrs, IntsRef kernelSize);

  /// The number of positions on each spatial axis of the given sizes.
  Shape outputSize(IntsRef inputSize) const;

  /// The elements from the window's first cell to its last, on one spatial axis.
  std::int64_t span(std::size_t axis) const { return (kernel[axis] - 1) * dilations[axis] + 1; }
  /// The elements of the padded input up to the end of the last of so many windows.
  std::int64_t reach(std::size_t axis, std::int64_t positions) const {
    return (positions - 1) * strides[axis] + span(axis);
  }

  Ints kernel, strides, dilations, padBefore, padAfter;
  bool ceilMode;
};

} // namespace gradfuse
