#include "Common/Sliding.h"

#include "Common/Building.h"

namespace gradfuse::importing {

Sliding::Sliding(IntsRef kernelSize)
    : kernel(kernelSize.begin(), kernelSize.end()), strides(rank(), 1), dilations(rank(), 1),
      padBefore(rank(), 0), padAfter(rank(), 0) {
  for (const std::int64_t size : kernel)
    requireSize("the kernel's size", size);
}

void Sliding::padSame(IntsRef inputSize, bool upper) {
  for (std::size_t axis = 0; axis < rank(); ++axis) {
    const std::int64_t reach = (ceilDiv(inputSize[axis], strides[axis]) - 1) * strides[axis];
    const std::int64_t total = std::max<std::int64_t>(reach + span(axis) - inputSize[axis], 0);
    padBefore[axis] = upper ? total / 2 : total - total / 2;
    padAfter[axis] = total - padBefore[axis];
  }
}

Attrs Sliding::attrs() const {
  if (rank() == 1)
    return {{attr::strides, {1, strides[0]}},
            {attr::dilations, {1, dilations[0]}},
            {attr::pads, {0, padBefore[0], 0, padAfter[0]}}};
  Ints pads = padBefore;
  pads.append(padAfter);
  return {{attr::strides, strides}, {attr::dilations, dilations}, {attr::pads, pads}};
}

Attrs Sliding::poolAttrs() const {
  return attrs().with({attr::kernelSize, rank() == 1 ? Ints{1, kernel[0]} : kernel});
}

IntsRef spatialSize(Expr image) { return IntsRef(image.shape()).drop_front(2); }

Expr raiseLine(Expr x) { return x.rank() == 3 ? reshape(x, {x.dim(0), x.dim(1), 1, x.dim(2)}) : x; }

Expr lowerLike(Expr result, Expr original) {
  return original.rank() == 3 ? squeeze(result, 2) : result;
}

} // namespace gradfuse::importing
