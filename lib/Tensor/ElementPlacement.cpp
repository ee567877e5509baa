// The element mapping of each format. docs/formats.md has the same in a table.
#include "ElementPlacement.h"

#include "gradfuse/IR/DeviceShape.h"
#include "gradfuse/Support/Error.h"

#include <numeric>

namespace gradfuse {
namespace {

constexpr std::int64_t block = blockSize;

/// A position in [N,C,D,H,W], or the size of each of those axes. Without depth, D is 1.
struct Point {
  std::int64_t n, c, d, h, w;
};

/// The formats whose logical axes are a batch or output channels, channels, and space.
class ChannelMapping {
public:
  explicit ChannelMapping(const Type &type)
      : layout_(type.layout), strides_(stridesOf(deviceShape(type))) {
    const Shape shape = extendedShape(type);
    size_ = {shape[0], shape[1], shape.size() == 5 ? shape[2] : 1, shape.end()[-2], shape.back()};
    if (layout_.format == Format::FracZ && layout_.groups > 1)
      groupsPerTile_ = groupsPerTile(type);
  }

  ElementPlacement placement() const {
    ElementPlacement placement;
    for (std::int64_t n = 0; n < size_.n; ++n)
      for (std::int64_t c = 0; c < size_.c; ++c)
        placement.rows.push_back(position({n, c, 0, 0, 0}));
    for (std::int64_t d = 0; d < size_.d; ++d)
      for (std::int64_t h = 0; h < size_.h; ++h)
        for (std::int64_t w = 0; w < size_.w; ++w)
          placement.columns.push_back(position({0, 0, d, h, w}));
    return placement;
  }

private:
  std::int64_t position(Point point) const {
    const auto [n, c, d, h, w] = point;
    switch (layout_.format) {
    case Format::NHWC:
      return at({n, h, w, c});
    case Format::HWCN:
      return at({h, w, c, n});
    case Format::NC1HWC0:
      return at({n, c / block, h, w, c % block});
    case Format::NDC1HWC0:
      return at({n, d, c / block, h, w, c % block});
    case Format::NC1HWC0C04:
      return at({n, 0, h, w, c});
    case Format::C1HWNCoC0:
      return at({c / block, h, w, n, c % block, c % block});
    case Format::FracZ:
      return inGroupedFilter(point);
    case Format::FractalZ3D:
      return inFractal(plane(d * ceilDiv(size_.c, block) + c / block, point), n, c);
    case Format::FractalZC04: {
      const std::int64_t k = plane(0, point) * 4 + c;
      return inFractal(k / block, n, k);
    }
    case Format::FractalZnLstm:
      return inLstmWeight(n, c);
    case Format::Default:
    case Format::FractalNZ:
      break;
    }
    failInternal("{} has no channel axes", formatName(layout_.format));
  }

  /// An ungrouped filter is the case of one group in one tile.
  std::int64_t inGroupedFilter(Point point) const {
    const std::int64_t outputsPerGroup = size_.n / layout_.groups;
    const std::int64_t group = point.n / outputsPerGroup;
    const std::int64_t tile = group / groupsPerTile_, slot = group % groupsPerTile_;
    const std::int64_t input = slot * size_.c + point.c;
    const std::int64_t output = slot * outputsPerGroup + point.n % outputsPerGroup;
    const std::int64_t blocksPerTile = ceilDiv(groupsPerTile_ * size_.c, block);
    return inFractal(plane(tile * blocksPerTile + input / block, point), output, input);
  }

  /// Each of the four gates starts a block, and so do the columns for the hidden state.
  std::int64_t inLstmWeight(std::int64_t n, std::int64_t c) const {
    ensure(size_.h == 1 && size_.w == 1, "an LSTM weight is a matrix");
    const std::int64_t hidden = size_.n / 4, inputs = size_.c - hidden;
    const std::int64_t output = n / hidden * ceilDiv(hidden, block) * block + n % hidden;
    const std::int64_t input = c < inputs ? c : ceilDiv(inputs, block) * block + c - inputs;
    return inFractal(input / block, output, input);
  }

  std::int64_t plane(std::int64_t outer, Point point) const {
    return (outer * size_.h + point.h) * size_.w + point.w;
  }

  std::int64_t inFractal(std::int64_t outer, std::int64_t output, std::int64_t input) const {
    return at({outer, output / block, output % block, input % block});
  }

  std::int64_t at(std::initializer_list<std::int64_t> index) const {
    return std::inner_product(index.begin(), index.end(), strides_.begin(), std::int64_t{0});
  }

  Layout layout_;
  Ints strides_;
  Point size_{};
  std::int64_t groupsPerTile_ = 1;
};

/// (..., m, k) lies at (..., k / 16, m / 16, m % 16, k % 16).
ElementPlacement fractalNzPlacement(const Type &type) {
  const std::int64_t height = type.dim(-2), width = type.dim(-1);
  const std::int64_t strip = ceilDiv(height, block) * block * block;
  const std::int64_t matrix = ceilDiv(width, block) * strip;
  ElementPlacement placement;
  for (std::int64_t row = 0, rows = type.elements() / width; row < rows; ++row)
    placement.rows.push_back(row / height * matrix + row % height * block);
  for (std::int64_t k = 0; k < width; ++k)
    placement.columns.push_back(k / block * strip + k % block);
  return placement;
}

} // namespace

ElementPlacement placementOf(const Type &type) {
  if (type.layout.format == Format::FractalNZ)
    return fractalNzPlacement(type);
  return ChannelMapping(type).placement();
}

} // namespace gradfuse
