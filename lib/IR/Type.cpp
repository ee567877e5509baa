#include "gradfuse/IR/Type.h"

#include "Spellings.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <numeric>

namespace gradfuse {

static constexpr std::array<std::string_view, 12> formatNames{
    "DefaultFormat", "NHWC",     "HWCN",         "NC1HWC0",     "FracZ",         "FRACTAL_NZ",
    "C1HWNCoC0",     "NDC1HWC0", "FRACTAL_Z_3D", "NC1HWC0_C04", "FRACTAL_Z_C04", "FRACTAL_ZN_LSTM"};

[[noreturn]] static void refuseShape(IntsRef shape, const char *fault) {
  fail("the shape {} has {}", toString(shape), fault);
}

std::int64_t elementCount(IntsRef shape) {
  // Empty tensors are bounded too, so that no product of some of their dims overflows.
  std::int64_t count = 1;
  bool empty = false;
  for (const std::int64_t dim : shape) {
    if (dim < 0)
      refuseShape(shape, "a negative dim");
    if (dim == 0)
      empty = true;
    else if (__builtin_mul_overflow(count, dim, &count) || count > maxElements)
      refuseShape(shape, "more than 2^48 elements");
  }
  return empty ? 0 : count;
}

Shape broadcastShapes(IntsRef a, IntsRef b) {
  const IntsRef longer = a.size() < b.size() ? b : a;
  const IntsRef shorter = a.size() < b.size() ? a : b;
  Shape shape(longer.begin(), longer.end());
  for (std::size_t axis = 0; axis < shorter.size(); ++axis) {
    std::int64_t &dim = shape[axis + longer.size() - shorter.size()];
    if (dim == 1)
      dim = shorter[axis];
    else if (shorter[axis] != 1 && shorter[axis] != dim)
      fail("the shapes {} and {} do not broadcast", toString(a), toString(b));
  }
  return shape;
}

std::int64_t normalizeAxis(std::int64_t axis, std::int64_t rank) {
  if (axis < -rank || axis >= rank)
    fail("axis {} is out of range for rank {}", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

Ints axisRange(std::int64_t begin, std::int64_t end) {
  Ints axes(std::max<std::int64_t>(end - begin, 0));
  std::iota(axes.begin(), axes.end(), begin);
  return axes;
}

Ints inversePermutation(IntsRef permutation) {
  Ints inverse(permutation.size());
  for (std::size_t axis = 0; axis < permutation.size(); ++axis)
    inverse[permutation[axis]] = static_cast<std::int64_t>(axis);
  return inverse;
}

Ints stridesOf(IntsRef shape) {
  Ints strides(shape.size(), 1);
  for (std::size_t axis = shape.size(); axis-- > 1;)
    strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

std::string toString(IntsRef values) {
  std::string text = "[";
  for (const std::int64_t value : values) {
    if (text.size() > 1)
      text += ',';
    text += std::to_string(value);
  }
  text += ']';
  return text;
}

std::string_view formatName(Format format) { return formatNames[static_cast<std::size_t>(format)]; }

std::optional<Format> parseFormat(std::string_view name) {
  if (name == "ND" || name == "NCHW" || name == "NCDHW")
    return Format::Default;
  return name == "FRACTAL_Z" ? Format::FracZ : findSpelling<Format>(formatNames, name);
}

ReshapeType::ReshapeType(std::string_view axes) {
  for (std::size_t index = 0; index < axes.size(); ++index) {
    if (std::string_view("NCDHW").find(axes[index]) == std::string_view::npos ||
        axes.find(axes[index]) != index)
      fail("the reshape type {} must consist of N, C, D, H and W, each at most once", quote(axes));
    axes_[index] = axes[index];
  }
}

std::string toString(const Layout &layout) {
  std::string text(formatName(layout.format));
  if (layout.groups != 1)
    text += fmt::format(",groups={}", layout.groups);
  if (!layout.reshapeType.empty())
    text += fmt::format(",reshape={}", layout.reshapeType.str());
  if (layout.lowered)
    text += ",lowered";
  return text;
}

std::string toString(const Type &type) {
  std::string text(dtypeShortName(type.dtype));
  text += toString(type.shape);
  if (type.layout != Layout{})
    text += '{' + toString(type.layout) + '}';
  return text;
}

} // namespace gradfuse
