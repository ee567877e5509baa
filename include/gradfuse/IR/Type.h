// The type of a value: element type, logical shape and device layout.
#pragma once

#include "gradfuse/IR/DType.h"

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/SmallVector.h>

#include <array>
#include <string>

namespace gradfuse {

using Ints = llvm::SmallVector<std::int64_t, 4>;
using IntsRef = llvm::ArrayRef<std::int64_t>;
using Shape = Ints;

inline constexpr std::size_t maxRank = 16;
inline constexpr std::int64_t maxElements = std::int64_t{1} << 48;

/// Refuses a negative dim, and more than maxElements.
std::int64_t elementCount(IntsRef shape);
/// NumPy's rule; refuses shapes that do not broadcast.
Shape broadcastShapes(IntsRef a, IntsRef b);
/// Turns an axis that may count from the end into 0..rank-1; refuses one out of range.
std::int64_t normalizeAxis(std::int64_t axis, std::int64_t rank);
/// begin, begin + 1, ..., end - 1.
Ints axisRange(std::int64_t begin, std::int64_t end);
Ints inversePermutation(IntsRef permutation);
/// Row-major, in elements.
Ints stridesOf(IntsRef shape);
constexpr std::int64_t ceilDiv(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }
/// "[2,3]".
std::string toString(IntsRef values);

enum class Format : std::uint8_t {
  Default,
  NHWC,
  HWCN,
  NC1HWC0,
  FracZ,
  FractalNZ,
  C1HWNCoC0,
  NDC1HWC0,
  FractalZ3D,
  NC1HWC0C04,
  FractalZC04,
  FractalZnLstm,
};

/// The width of a block in the blocked formats.
inline constexpr std::int64_t blockSize = 16;

constexpr bool isBlocked(Format format) { return format >= Format::NC1HWC0; }
/// MindSpore's name: "DefaultFormat", "FRACTAL_NZ".
std::string_view formatName(Format format);
/// Also reads the other names of a format: ND, NCHW, NCDHW, FRACTAL_Z.
std::optional<Format> parseFormat(std::string_view name);

/// Says which of N, C, D, H and W each dim of a low-rank tensor is, as in "NC". Empty means that
/// the dims start at C.
class ReshapeType {
public:
  ReshapeType() = default;
  /// Refuses other letters, and repeated ones.
  explicit ReshapeType(std::string_view axes);
  std::string_view str() const { return axes_.data(); }
  bool empty() const { return str().empty(); }
  bool operator==(const ReshapeType &) const = default;

private:
  std::array<char, 6> axes_{};
};

struct Layout {
  Format format = Format::Default;
  /// The shape is already the device shape, and the format only labels it. So it is in the body
  /// of a fused kernel, and around a kernel that was read from AKG JSON.
  bool lowered = false;
  ReshapeType reshapeType{};
  /// A grouped convolution's FracZ filter.
  std::int32_t groups = 1;

  bool isDefault() const { return format == Format::Default; }
  /// Whether the buffer is the row-major array of the type's own shape.
  bool isRowMajor() const { return isDefault() || lowered; }
  bool operator==(const Layout &) const = default;
};

struct Type {
  DType dtype = DType::Float32;
  Shape shape{};
  Layout layout{};

  std::int64_t rank() const { return static_cast<std::int64_t>(shape.size()); }
  std::int64_t elements() const { return elementCount(shape); }
  /// A negative axis counts from the end.
  std::int64_t dim(std::int64_t axis) const { return shape[normalizeAxis(axis, rank())]; }
  Type plain() const { return {dtype, shape}; }
  Type with(DType other) const { return {other, shape, layout}; }
  Type with(Layout other) const { return {dtype, shape, other}; }
  bool operator==(const Type &) const = default;
};

using Types = llvm::SmallVector<Type, 2>;

/// "FracZ", "FracZ,groups=4", "NC1HWC0,reshape=NC", "FRACTAL_NZ,lowered".
std::string toString(const Layout &layout);
/// "f16[2,3]{FRACTAL_NZ}".
std::string toString(const Type &type);

} // namespace gradfuse
