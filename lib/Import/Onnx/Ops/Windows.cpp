#include "Onnx/Ops/Windows.h"

namespace gradfuse::onnx {

Ints axisList(const NodeView &node, std::string_view name, std::size_t count, std::int64_t least) {
  Ints values = node.integers(name);
  if (values.empty())
    values.assign(count, least);
  if (values.size() != count)
    fail("{} is {}, but must have {} entries", name, toString(values), count);
  for (const std::int64_t value : values)
    requireSize(name, value, least);
  return values;
}

Sliding::Sliding(const NodeView &node, IntsRef kernelSize)
    : kernel(kernelSize.begin(), kernelSize.end()), strides(axisList(node, "strides", rank(), 1)),
      dilations(axisList(node, "dilations", rank(), 1)) {
  for (const std::int64_t size : kernel)
    requireSize("the kernel's size", size);
  const Ints pads = axisList(node, "pads", 2 * rank(), 0);
  padBefore.assign(pads.begin(), pads.begin() + rank());
  padAfter.assign(pads.begin() + rank(), pads.end());
}

void Sliding::applyAutoPad(const NodeView &node, IntsRef inputSize) {
  const std::string_view mode = autoPadOf(node);
  if (mode == "NOTSET")
    return;
  for (std::size_t axis = 0; axis < rank(); ++axis) {
    const std::int64_t reach = (ceilDiv(inputSize[axis], strides[axis]) - 1) * strides[axis];
    const std::int64_t total =
        mode == "VALID" ? 0 : std::max<std::int64_t>(reach + span(axis) - inputSize[axis], 0);
    padBefore[axis] = mode == "SAME_UPPER" ? total / 2 : total - total / 2;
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

std::string_view autoPadOf(const NodeView &node) {
  if (node.text("auto_pad", "").empty())
    return "NOTSET";
  return node.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

Expr imageInput(const NodeView &node) {
  const Expr x = node.input(0);
  if (x.rank() < 3 || x.rank() > 5)
    fail("the input must have a batch, channels and 1 to 3 spatial dims, but is {}",
         toString(x.shape()));
  return x;
}

IntsRef spatialSize(Expr image) { return IntsRef(image.shape()).drop_front(2); }

Expr raiseLine(Expr x) { return x.rank() == 3 ? reshape(x, {x.dim(0), x.dim(1), 1, x.dim(2)}) : x; }

Expr lowerLike(Expr result, Expr original) {
  return original.rank() == 3 ? squeeze(result, 2) : result;
}

} // namespace gradfuse::onnx
