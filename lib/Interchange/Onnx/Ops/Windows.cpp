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

Sliding slidingOf(const NodeView &node, IntsRef kernelSize) {
  Sliding sliding(kernelSize);
  const std::size_t rank = sliding.rank();
  sliding.strides = axisList(node, "strides", rank, 1);
  sliding.dilations = axisList(node, "dilations", rank, 1);
  const Ints pads = axisList(node, "pads", 2 * rank, 0);
  if (autoPadOf(node) != "VALID") {
    sliding.padBefore.assign(pads.begin(), pads.begin() + rank);
    sliding.padAfter.assign(pads.begin() + rank, pads.end());
  }
  return sliding;
}

void applyAutoPad(const NodeView &node, IntsRef inputSize, Sliding &sliding) {
  if (const std::string_view mode = autoPadOf(node); mode.starts_with("SAME"))
    sliding.padSame(inputSize, mode == "SAME_UPPER");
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

} // namespace gradfuse::onnx
