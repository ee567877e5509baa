// What convolutions and pools share. The IR has them in two and three dims, so a line is treated
// as an image of one row.
#pragma once

#include "Onnx/Ops/Common.h"

namespace gradfuse::onnx {

/// How a window slides. Each list has an entry for each spatial axis.
struct Sliding {
  /// Reads strides, dilations and pads, but not auto_pad.
  Sliding(const NodeView &node, IntsRef kernelSize);

  /// Sets the pads that auto_pad asks for, over an input of that spatial size.
  void applyAutoPad(const NodeView &node, IntsRef inputSize);

  std::size_t rank() const { return kernel.size(); }
  /// The extent of the dilated window.
  std::int64_t span(std::size_t axis) const { return (kernel[axis] - 1) * dilations[axis] + 1; }
  /// The IR's strides, dilations and pads, for at least two axes.
  Attrs attrs() const;

  Ints kernel, strides, dilations, padBefore, padAfter;
};

std::string_view autoPadOf(const NodeView &node);

/// Input 0, which must be [N,C] and one to three spatial dims.
Expr imageInput(const NodeView &node);
IntsRef spatialSize(Expr image);
/// A list with an entry for each of `count` axes, none below `least`, which is also the default.
Ints axisList(const NodeView &node, std::string_view name, std::size_t count, std::int64_t least);

/// [N,C,L] becomes [N,C,1,L]; more dims stay.
Expr raiseLine(Expr x);
/// Undoes that for the result of an op on `original`.
Expr lowerLike(Expr result, Expr original);

} // namespace gradfuse::onnx
