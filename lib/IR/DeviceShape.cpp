#include "gradfuse/IR/DeviceShape.h"

#include "gradfuse/Support/Error.h"

#include <numeric>

namespace gradfuse {

/// The axes of the rank that the format needs; none if it takes any rank.
static std::string_view axisLettersOf(const Type &type) {
  if (type.layout.isRowMajor() || type.layout.format == Format::FractalNZ || type.shape.empty())
    return "";
  const Format format = type.layout.format;
  return format == Format::NDC1HWC0 || format == Format::FractalZ3D ? "NCDHW" : "NCHW";
}

Ints extendedAxes(const Type &type) {
  const std::string_view letters = axisLettersOf(type);
  if (letters.empty() || type.shape.size() == letters.size())
    return axisRange(0, type.rank());
  if (type.shape.size() > letters.size())
    fail("{} holds at most {} dims, and {} has more", formatName(type.layout.format),
         letters.size(), toString(type.shape));
  const std::string_view named = type.layout.reshapeType.str();
  if (named.size() != type.shape.size())
    return axisRange(1, type.rank() + 1);
  Ints axes;
  for (const char letter : named) {
    if (letters.find(letter) == std::string_view::npos)
      fail("{} has no axis {}", formatName(type.layout.format), letter);
    axes.push_back(static_cast<std::int64_t>(letters.find(letter)));
  }
  return axes;
}

Shape extendedShape(const Type &type) {
  const std::size_t rank = axisLettersOf(type).size();
  if (rank == 0 || rank == type.shape.size())
    return type.shape;
  Shape shape(rank, 1);
  const Ints axes = extendedAxes(type);
  for (std::size_t dim = 0; dim < axes.size(); ++dim)
    shape[axes[dim]] = type.shape[dim];
  return shape;
}

std::int64_t groupsPerTile(const Type &type) {
  const Shape shape = extendedShape(type);
  const std::int64_t groups = type.layout.groups;
  if (groups < 1 || shape.size() < 2 || shape[0] % groups != 0)
    fail("{} cannot be divided into {} groups", toString(type.shape), groups);
  const auto toFillBlocks = [](std::int64_t size) { return blockSize / std::gcd(size, blockSize); };
  return std::min(std::lcm(toFillBlocks(shape[1]), toFillBlocks(shape[0] / groups)), groups);
}

static std::int64_t blocksOf(std::int64_t size) { return ceilDiv(size, blockSize); }

static Shape fractalNzShape(Shape shape) {
  if (shape.size() == 1) {
    if (shape[0] != 1 && shape[0] % blockSize != 0)
      fail("FRACTAL_NZ holds a vector only of length 1 or a multiple of 16, not {}", shape[0]);
    return shape;
  }
  const std::int64_t columns = shape.pop_back_val();
  const std::int64_t rows = shape.pop_back_val();
  shape.append({blocksOf(columns), blocksOf(rows), blockSize, blockSize});
  return shape;
}

Shape deviceShape(const Type &type) {
  const Format format = type.layout.format;
  if (type.layout.isRowMajor() || type.shape.empty())
    return type.shape;
  if (type.layout.groups != 1 && format != Format::FracZ)
    fail("only FracZ has groups, not {}", formatName(format));
  if (format == Format::FractalNZ)
    return fractalNzShape(type.shape);

  const Shape shape = extendedShape(type);
  const std::int64_t n = shape[0];
  const std::int64_t c = shape[1];
  const std::int64_t h = shape[shape.size() - 2];
  const std::int64_t w = shape.back();
  if ((format == Format::NC1HWC0C04 || format == Format::FractalZC04) && c > 4)
    fail("{} holds at most 4 channels, not {}", formatName(format), c);
  switch (format) {
  case Format::NHWC:
    return {n, h, w, c};
  case Format::HWCN:
    return {h, w, c, n};
  case Format::NC1HWC0:
    return {n, blocksOf(c), h, w, blockSize};
  case Format::FracZ: {
    const std::int64_t groups = type.layout.groups;
    const std::int64_t perTile = groupsPerTile(type);
    return {ceilDiv(groups, perTile) * blocksOf(perTile * c) * h * w,
            blocksOf(perTile * (n / groups)), blockSize, blockSize};
  }
  case Format::C1HWNCoC0:
    return {blocksOf(c), h, w, n, blockSize, blockSize};
  case Format::NDC1HWC0:
    return {n, shape[2], blocksOf(c), h, w, blockSize};
  case Format::FractalZ3D:
    return {shape[2] * blocksOf(c) * h * w, blocksOf(n), blockSize, blockSize};
  case Format::NC1HWC0C04:
    return {n, 1, h, w, 4};
  case Format::FractalZC04:
    return {blocksOf(4 * h * w), blocksOf(n), blockSize, blockSize};
  case Format::FractalZnLstm: {
    const std::int64_t hidden = n / 4;
    if (n % 4 != 0 || c < hidden || h * w != 1)
      fail("FRACTAL_ZN_LSTM holds [4 * hidden, input + hidden, 1, 1], not {}", toString(shape));
    return {blocksOf(c - hidden) + blocksOf(hidden), 4 * blocksOf(hidden), blockSize, blockSize};
  }
  case Format::Default:
  case Format::FractalNZ:
    break;
  }
  failInternal("no device shape for {}", toString(type));
}

static std::int64_t deviceElementsOf(const Type &type) {
  const std::int64_t logical = type.elements();
  return type.layout.isRowMajor() ? logical : elementCount(deviceShape(type));
}

std::int64_t deviceBytes(const Type &type) {
  return deviceElementsOf(type) * static_cast<std::int64_t>(byteWidth(type.dtype));
}

bool hasPadding(const Type &type) {
  return !type.layout.isRowMajor() && deviceElementsOf(type) != type.elements();
}

std::string_view transDataFormatName(Format format, Format other) {
  if (format != Format::Default)
    return formatName(format);
  return other == Format::NDC1HWC0 || other == Format::FractalZ3D ? "NCDHW" : "NCHW";
}

} // namespace gradfuse
