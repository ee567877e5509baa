// Strided views of row-major buffers: broadcasts, transposes, slices and boxes.
#pragma once

#include "gradfuse/Tensor/Tensor.h"

namespace gradfuse {

/// Element (i, j, ...) of the view is at offset + i * strides[0] + j * strides[1] + ...
struct StridedView {
  Shape shape;
  Ints strides;
  std::int64_t offset = 0;

  static StridedView broadcast(IntsRef from, IntsRef to);
  static StridedView transposed(IntsRef shape, IntsRef permutation);
  /// The part of `whole` of the given size, from `corner` on, or from the origin.
  static StridedView box(IntsRef whole, IntsRef size, IntsRef corner = {});
};

/// Evenly spaced positions of a buffer.
struct Run {
  std::int64_t offset;
  std::int64_t stride;
  std::int64_t count;
};

/// Walks a view in row-major order, in runs that are as long as possible.
class RunCursor {
public:
  explicit RunCursor(const StridedView &view);

  /// At most `limit` positions. Some must be left.
  Run next(std::int64_t limit);

private:
  struct Axis {
    std::int64_t size, stride, index;
  };

  /// Innermost first.
  llvm::SmallVector<Axis, 4> axes_;
  std::int64_t offset_;
};

/// A plain tensor of the view's shape.
Tensor readView(const Tensor &source, const StridedView &view);

/// Writes the elements of `source`, in order, to the view's positions in `target`.
void writeView(const Tensor &target, const StridedView &view, const Tensor &source);

/// Cuts each axis of a plain tensor short, or extends it with zeros. The rank stays.
Tensor fitToShape(const Tensor &tensor, IntsRef shape);

} // namespace gradfuse
