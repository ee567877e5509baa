#include "gradfuse/IR/DType.h"

#include "Spellings.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

namespace gradfuse {

namespace {

constexpr std::array<std::string_view, 13> dtypeNames{
    "bool",   "int8",   "int16",   "int32",    "int64",   "uint8",  "uint16",
    "uint32", "uint64", "float16", "bfloat16", "float32", "float64"};
constexpr std::array<std::string_view, 13> dtypeShortNames{
    "bool", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f16", "bf16", "f32", "f64"};

template <class T> T loadAs(const void *element) {
  T value;
  std::memcpy(&value, element, sizeof value);
  return value;
}

template <class T> void storeAs(void *element, T value) {
  std::memcpy(element, &value, sizeof value);
}

/// The bits of precision: a float's significand, or an integer's magnitude.
int precisionOf(DType type) {
  constexpr std::array bits{1, 7, 15, 31, 63, 8, 16, 32, 64, 11, 8, 24, 53};
  return bits[static_cast<std::size_t>(type)];
}

/// Rounds to a 16-bit IEEE format with that many stored significand bits.
template <int Fraction> std::uint16_t roundToHalf(double value) {
  constexpr int bias = (1 << (14 - Fraction)) - 1;
  constexpr std::uint64_t infinity = std::uint64_t{2 * bias + 1} << Fraction;
  const auto bits = std::bit_cast<std::uint64_t>(value);
  const std::uint64_t sign = bits >> 63 << 15;
  if (std::isnan(value))
    return sign | infinity | 1U << (Fraction - 1);
  const int exponent = static_cast<int>(bits >> 52 & 0x7ff) - 1023 + bias;
  // Subnormal results lose one more bit for each step below the smallest exponent.
  const int dropped = 52 - Fraction + std::max(0, 1 - exponent);
  if (dropped > 54)
    return sign;
  const std::uint64_t one = 1;
  const std::uint64_t significand = (bits & ((one << 52) - 1)) | one << 52;
  const std::uint64_t odd = significand >> dropped & 1;
  const std::uint64_t rounded = (significand + (one << (dropped - 1)) - 1 + odd) >> dropped;
  // The leading one, and any carry out of the significand, add into the exponent.
  const auto below = static_cast<std::uint64_t>(std::max(0, exponent - 1)) << Fraction;
  return sign | std::min(below + rounded, infinity);
}

std::int64_t truncateSaturating(double value) {
  if (std::isnan(value))
    return 0;
  if (value >= 0x1p63)
    return INT64_MAX;
  return value <= -0x1p63 ? INT64_MIN : static_cast<std::int64_t>(value);
}

} // namespace

std::size_t byteWidth(DType type) {
  constexpr std::array<std::uint8_t, 13> widths{1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8};
  return widths[static_cast<std::size_t>(type)];
}

bool holdsAllValuesOf(DType to, DType from) {
  if (to == from || from == DType::Bool)
    return true;
  if (isFloat(from))
    return isFloat(to) && byteWidth(to) > byteWidth(from);
  return precisionOf(to) >= precisionOf(from) && (isUnsigned(from) || !isUnsigned(to));
}

std::string_view dtypeName(DType type) { return dtypeNames[static_cast<std::size_t>(type)]; }
std::string_view dtypeShortName(DType type) {
  return dtypeShortNames[static_cast<std::size_t>(type)];
}

std::optional<DType> parseDType(std::string_view name) {
  const auto type = findSpelling<DType>(dtypeShortNames, name);
  return type ? type : findSpelling<DType>(dtypeNames, name);
}

float widenFloat16(std::uint16_t bits) {
  const std::uint32_t magnitude = bits & 0x7fffU;
  float value = 0;
  if (magnitude < 0x400)
    value = static_cast<float>(magnitude) * 0x1p-24F;
  else
    value = std::bit_cast<float>((magnitude << 13) + ((magnitude >= 0x7c00 ? 224U : 112U) << 23));
  return (bits & 0x8000) != 0 ? -value : value;
}

float widenBFloat16(std::uint16_t bits) { return std::bit_cast<float>(std::uint32_t{bits} << 16); }
std::uint16_t roundToFloat16(double value) { return roundToHalf<10>(value); }
std::uint16_t roundToBFloat16(double value) { return roundToHalf<7>(value); }

double loadDouble(DType type, const void *element) {
  switch (type) {
  case DType::Float16:
    return widenFloat16(loadAs<std::uint16_t>(element));
  case DType::BFloat16:
    return widenBFloat16(loadAs<std::uint16_t>(element));
  case DType::Float32:
    return loadAs<float>(element);
  case DType::Float64:
    return loadAs<double>(element);
  case DType::UInt64:
    return static_cast<double>(loadAs<std::uint64_t>(element));
  default:
    return static_cast<double>(loadInteger(type, element));
  }
}

std::int64_t loadInteger(DType type, const void *element) {
  switch (type) {
  case DType::Bool:
    return loadAs<std::uint8_t>(element) != 0 ? 1 : 0;
  case DType::Int8:
    return loadAs<std::int8_t>(element);
  case DType::Int16:
    return loadAs<std::int16_t>(element);
  case DType::Int32:
    return loadAs<std::int32_t>(element);
  case DType::UInt8:
    return loadAs<std::uint8_t>(element);
  case DType::UInt16:
    return loadAs<std::uint16_t>(element);
  case DType::UInt32:
    return loadAs<std::uint32_t>(element);
  case DType::Int64:
  case DType::UInt64:
    return loadAs<std::int64_t>(element);
  default:
    return truncateSaturating(loadDouble(type, element));
  }
}

void storeDouble(DType type, void *element, double value) {
  switch (type) {
  case DType::Bool:
    return storeAs<std::uint8_t>(element, value != 0 ? 1 : 0);
  case DType::Float16:
    return storeAs(element, roundToFloat16(value));
  case DType::BFloat16:
    return storeAs(element, roundToBFloat16(value));
  case DType::Float32:
    return storeAs(element, static_cast<float>(value));
  case DType::Float64:
    return storeAs(element, value);
  default:
    if (type == DType::UInt64 && value >= 0x1p63)
      return storeAs(element, value >= 0x1p64 ? UINT64_MAX : static_cast<std::uint64_t>(value));
    return storeInteger(type, element, truncateSaturating(value));
  }
}

void storeInteger(DType type, void *element, std::int64_t value) {
  static_assert(std::endian::native == std::endian::little, "tensor files are little-endian");
  if (type == DType::Float32) // Going through double would round twice.
    storeAs(element, static_cast<float>(value));
  else if (isInteger(type))
    std::memcpy(element, &value, byteWidth(type));
  else
    storeDouble(type, element, static_cast<double>(value));
}

} // namespace gradfuse
