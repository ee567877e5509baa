// What convolutions and pools share. The IR has them in two and three dims, so a line is treated
// as an image of one row.
#pragma once

#include "gradfuse/IR/Builder.h"

namespace gradfuse::importing {

/// How a window slides. Each list has an entry for each spatial axis.
struct Sliding {
  /// With unit strides and dilations, and no padding.
  explicit Sliding(IntsRef kernelSize);

  /// Pads so that there is a window for each stride. `upper` puts an odd element at the end.
  void padSame(IntsRef inputSize, bool upper);

  std::size_t rank() const { return kernel.size(); }
  /// The extent of the dilated window.
  std::int64_t span(std::size_t axis) const { return (kernel[axis] - 1) * dilations[axis] + 1; }
  /// The extent that so many windows cover, with the padding.
  std::int64_t spreadSize(std::size_t axis, std::int64_t windows) const {
    return elementCount({windows - 1, strides[axis]}) + span(axis);
  }
  /// The IR's strides, dilations and pads, for at least two axes.
  Attrs attrs() const;
  /// The same with kernel_size.
  Attrs poolAttrs() const;

  Ints kernel, strides, dilations, padBefore, padAfter;
};

IntsRef spatialSize(Expr image);
/// [N,C,L] becomes [N,C,1,L]; more dims stay.
Expr raiseLine(Expr x);
/// Undoes that for the result of an op on `original`.
Expr lowerLike(Expr result, Expr original);

} // namespace gradfuse::importing
