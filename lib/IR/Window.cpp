#include "gradfuse/IR/Window.h"

#include "gradfuse/Support/Error.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse {

static void requireWindowValues(IntsRef values, std::size_t count, std::int64_t least,
                                std::string_view what) {
  // The upper bound keeps every product of two of them in range.
  const auto fits = [&](std::int64_t value) { return value >= least && value <= INT32_MAX; };
  if (values.size() != count || !llvm::all_of(values, fits))
    fail("{} must be {} numbers from {} to 2^31 - 1, not {}", what, count, least, toString(values));
}

Window::Window(const Attrs &attrs, IntsRef kernelSize)
    : kernel(kernelSize.begin(), kernelSize.end()), strides(attrs.get(attr::strides)),
      dilations(attrs.get(attr::dilations)), ceilMode(attrs.get(attr::ceilMode)) {
  const std::size_t rank = kernel.size();
  const Ints &pads = attrs.get(attr::pads);
  requireWindowValues(kernel, rank, 1, "the kernel size");
  requireWindowValues(strides, rank, 1, "strides");
  requireWindowValues(dilations, rank, 1, "dilations");
  requireWindowValues(pads, 2 * rank, 0, "pads");
  padBefore.assign(pads.begin(), pads.begin() + rank);
  padAfter.assign(pads.begin() + rank, pads.end());
}

Shape Window::outputSize(IntsRef inputSize) const {
  if (inputSize.size() != kernel.size())
    fail("the window {} does not have the rank of the spatial dims {}", toString(kernel),
         toString(inputSize));
  Shape size;
  for (std::size_t axis = 0; axis < kernel.size(); ++axis) {
    const std::int64_t room = padBefore[axis] + inputSize[axis] + padAfter[axis] - span(axis) +
                              (ceilMode ? strides[axis] - 1 : 0);
    if (room < 0)
      fail("the window {} does not fit into the padded input {}", toString(kernel),
           toString(inputSize));
    std::int64_t last = room / strides[axis];
    if (ceilMode && last * strides[axis] >= padBefore[axis] + inputSize[axis])
      --last;
    size.push_back(last + 1);
  }
  return size;
}

} // namespace gradfuse
