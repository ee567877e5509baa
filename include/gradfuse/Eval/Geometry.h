// Which elements an op reads and writes. The reference kernels and the C generator share this.
#pragma once

#include "gradfuse/IR/Op.h"
#include "gradfuse/Tensor/Strided.h"

namespace gradfuse {

/// The positions in `whole` of a StridedSlice, whose shape is `part`.
StridedView sliceView(const Attrs &attrs, IntsRef whole, IntsRef part);
/// The positions in a Pad's result of its operand, whose shape is `part`.
StridedView unpaddedView(const Attrs &attrs, IntsRef whole, IntsRef part);
/// For each element of a Tile's result, its position in the operand. Each axis becomes two.
StridedView tileView(const Attrs &attrs, IntsRef operand);
/// The positions in `whole` of the parts that Concat joins, or that Split gives.
std::vector<StridedView> partViews(const Attrs &attrs, IntsRef whole, llvm::ArrayRef<Type> parts);

/// A shape seen from one of its axes, as [outer, size, inner].
struct AroundAxis {
  AroundAxis(IntsRef shape, std::int64_t axis)
      : outer(elementCount(shape.take_front(axis))), size(shape[axis]),
        inner(elementCount(shape.drop_front(axis + 1))) {}

  /// A line is the `size` elements that differ only on the axis.
  std::int64_t lines() const { return outer * inner; }
  std::int64_t at(std::int64_t line, std::int64_t index) const {
    return (line / inner * size + index) * inner + line % inner;
  }

  std::int64_t outer, size, inner;
};

/// A convolution relates three tensors: y = x * w. Each of the nine ops takes two of them, or their
/// gradients, and gives the third.
struct ConvolutionForm {
  /// Stands for the result among the operand indices.
  static constexpr std::size_t result = 2;

  std::size_t x, w, y;
  bool isDepthwise = false;
};

/// Nothing for an op that is no convolution.
std::optional<ConvolutionForm> convolutionForm(Op op);

} // namespace gradfuse
