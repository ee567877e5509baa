#pragma once

#include "gradfuse/IR/Attrs.h"

namespace gradfuse {

/// How a convolution's or pool's window slides over the spatial axes.
struct Window {
  /// Reads and checks strides, dilations, pads and ceil_mode.
  Window(const Attrs &attrs, IntsRef kernelSize);

  /// The number of positions on each spatial axis of the given sizes.
  Shape outputSize(IntsRef inputSize) const;

  Ints kernel, strides, dilations, padBefore, padAfter;
  bool ceilMode;
};

} // namespace gradfuse
