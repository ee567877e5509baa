// Joining, cutting and padding.
#include "Common/Slicing.h"
#include "Onnx/Ops/Families.h"

#include <cmath>

namespace gradfuse::onnx {
namespace {

Bindings importConcat(const NodeView &node) {
  Exprs parts = node.inputs();
  // PyTorch skips a tensor of shape [0] whatever the rank of the others, as in an empty cache.
  const auto isBlank = [](Expr part) { return part.shape() == Shape{0}; };
  if (!llvm::all_of(parts, isBlank))
    llvm::erase_if(parts, isBlank);
  return {concat(parts, normalizeAxis(node.integer("axis"), parts.front().rank()))};
}

Bindings importSplit(const NodeView &node) {
  const Expr x = node.input(0);
  const std::int64_t axis = node.axis(x.rank(), 0);
  Ints sizes = node.listFrom("split", 1);
  if (sizes.empty()) {
    const std::int64_t count = requireSize("the number of outputs", node.outputCount());
    if (!node.hasAttribute("num_outputs") && x.dim(axis) % count != 0)
      fail("{} does not divide into {} equal parts", x.dim(axis), count);
    const std::int64_t size = ceilDiv(x.dim(axis), count);
    for (std::int64_t part = 0; part < count; ++part)
      sizes.push_back(std::clamp<std::int64_t>(x.dim(axis) - part * size, 0, size));
  }
  if (sizes.size() != node.outputCount())
    fail("it has {} outputs for the sizes {}", node.outputCount(), toString(sizes));
  const Exprs parts = split(x, axis, sizes);
  return Bindings(parts.begin(), parts.end());
}

Bindings importSlice(const NodeView &node) {
  const Expr x = node.input(0);
  const Ints starts = node.listFrom("starts", 1);
  const Ints ends = node.listFrom("ends", 2);
  const Ints steps = node.has(4) ? node.constantIntegers(4) : Ints(starts.size(), 1);
  const Ints named = node.listFrom("axes", 3);
  const Ints axes = normalizeAxes(named.empty() ? axisRange(0, starts.size()) : named, x.rank());
  if (ends.size() != starts.size() || steps.size() != starts.size() || axes.size() != starts.size())
    fail("starts {}, ends {}, axes {} and steps {} must be equally long", toString(starts),
         toString(ends), toString(axes), toString(steps));

  const Ints zeros(x.rank(), 0), ones(x.rank(), 1);
  Ints begin = zeros, end = x.shape(), strides = ones;
  for (std::size_t index = 0; index < axes.size(); ++index) {
    const std::int64_t axis = axes[index];
    const SliceRange range = clampSlice({starts[index], ends[index], steps[index]}, x.dim(axis));
    begin[axis] = range.begin;
    end[axis] = range.end;
    strides[axis] = range.step;
  }
  if (begin == zeros && end == x.shape() && strides == ones)
    return {x};
  return {node.builder().create(
      Op::StridedSlice, {x}, {{attr::begin, begin}, {attr::end, end}, {attr::strides, strides}})};
}

Bindings importPad(const NodeView &node) {
  const std::int64_t rank = node.input(0).rank();
  const Ints listed = node.listFrom("pads", 1);
  const Ints axes =
      node.has(3) ? normalizeAxes(node.constantIntegers(3), rank) : axisRange(0, rank);
  if (listed.size() != 2 * axes.size())
    fail("the pads {} must have two entries for each of {} axes", toString(listed), axes.size());
  Ints pads(2 * rank, 0);
  for (std::size_t index = 0; index < axes.size(); ++index) {
    pads[axes[index]] = requireSize("a pad", listed[index], INT32_MIN);
    pads[rank + axes[index]] = requireSize("a pad", listed[axes.size() + index], INT32_MIN);
  }

  const Expr x = cropNegativePads(node.input(0), pads);
  const std::string_view mode = node.choice("mode", {"constant", "reflect", "edge", "wrap"});
  if (mode != "constant")
    return {padWithElements(x, pads, mode)};
  if (node.has(2) && node.input(2).type().elements() > 0)
    return {padWithValue(x, pads, node.input(2))};
  return {pad(x, pads, node.real("value", 0))};
}

Bindings importCenterCropPad(const NodeView &node) {
  const Expr x = node.input(0);
  const Ints sizes = node.constantIntegers(1);
  const Ints axes = normalizeAxes(node.integers("axes", axisRange(0, x.rank())), x.rank());
  if (sizes.size() != axes.size())
    fail("the shape {} must have a size for each of the axes {}", toString(sizes), toString(axes));
  Ints pads(2 * x.rank(), 0);
  for (std::size_t index = 0; index < axes.size(); ++index) {
    const std::int64_t growth = requireSize("a size", sizes[index], 0) - x.dim(axes[index]);
    pads[axes[index]] = growth / 2;
    pads[x.rank() + axes[index]] = growth - growth / 2;
  }
  const Expr cropped = cropNegativePads(x, pads);
  return {pad(cropped, pads)};
}

} // namespace

OpRows movementOps() {
  return {
      {"CenterCropPad", importCenterCropPad, Op::Pad},
      {"Concat", importConcat, Op::Concat},
      {"Pad", importPad, Op::Pad},
      {"Slice", importSlice, Op::StridedSlice},
      {"Split", importSplit, Op::Split},
  };
}

} // namespace gradfuse::onnx
