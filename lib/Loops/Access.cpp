#include "gradfuse/Loops/Access.h"

#include <llvm/ADT/STLExtras.h>

#include <cstdlib>

namespace gradfuse::loops {

StridedView denseView(IntsRef shape) { return StridedView::box(shape, shape); }

StridedView coalesced(const StridedView &view) {
  StridedView result{{}, {}, view.offset};
  for (const auto [size, stride] : llvm::zip(view.shape, view.strides)) {
    if (size == 1)
      continue;
    if (!result.shape.empty() && result.strides.back() == size * stride) {
      result.shape.back() *= size;
      result.strides.back() = stride;
    } else {
      result.shape.push_back(size);
      result.strides.push_back(stride);
    }
  }
  return result;
}

bool isIdentity(const StridedView &view, std::int64_t elements) {
  const StridedView flat = coalesced(view);
  return flat.offset == 0 && elementCount(flat.shape) == elements &&
         (flat.shape.empty() || flat.strides == Ints{1});
}

std::variant<Access, Split, NotAffine> throughView(IntsRef sizes, const Access &access,
                                                   const StridedView &view) {
  const StridedView flat = coalesced(view);
  const Ints units = stridesOf(flat.shape);
  Access result{Ints(sizes.size(), 0), flat.offset};
  // Track the range of each coordinate in the view. While it stays inside its axis, nothing carries
  // over into the next axis, and so the positions are affine.
  Ints lowest;
  for (std::size_t axis = 0; axis < units.size(); ++axis) {
    lowest.push_back(access.offset / units[axis] % flat.shape[axis]);
    result.offset += lowest[axis] * flat.strides[axis];
  }
  Ints highest = lowest;

  for (std::size_t dim = 0; dim < sizes.size(); ++dim) {
    const std::int64_t stride = access.strides[dim];
    if (stride == 0 || sizes[dim] == 1)
      continue;
    std::size_t axis = 0;
    while (units[axis] > std::abs(stride))
      ++axis;
    if (stride % units[axis] != 0)
      return NotAffine{};
    const std::int64_t step = stride / units[axis], reach = step * (sizes[dim] - 1);
    if (std::abs(reach) >= flat.shape[axis]) {
      const std::int64_t inner = flat.shape[axis] / std::abs(step);
      if (flat.shape[axis] % step != 0 || sizes[dim] % inner != 0)
        return NotAffine{};
      return Split{dim, inner};
    }
    (reach < 0 ? lowest : highest)[axis] += reach;
    if (lowest[axis] < 0 || highest[axis] >= flat.shape[axis])
      return NotAffine{};
    result.strides[dim] = step * flat.strides[axis];
  }
  return result;
}

std::optional<StridedView> composed(const StridedView &outer, const StridedView &inner) {
  const auto outcome = throughView(outer.shape, {outer.strides, outer.offset}, inner);
  if (const auto *access = std::get_if<Access>(&outcome))
    return StridedView{outer.shape, access->strides, access->offset};
  return std::nullopt;
}

void splitSizes(Ints &sizes, Split split) {
  sizes[split.dim] /= split.inner;
  sizes.insert(sizes.begin() + split.dim + 1, split.inner);
}

void splitAccess(Access &access, Split split) {
  const std::int64_t stride = access.strides[split.dim];
  access.strides.insert(access.strides.begin() + split.dim, stride * split.inner);
}

} // namespace gradfuse::loops
