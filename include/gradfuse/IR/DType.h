// Element types, and how one element is stored.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace gradfuse {

enum class DType : std::uint8_t {
  Bool,
  Int8,
  Int16,
  Int32,
  Int64,
  UInt8,
  UInt16,
  UInt32,
  UInt64,
  Float16,
  BFloat16,
  Float32,
  Float64,
};

constexpr bool isFloat(DType type) { return type >= DType::Float16; }
constexpr bool isInteger(DType type) { return type != DType::Bool && !isFloat(type); }
constexpr bool isUnsigned(DType type) { return type >= DType::UInt8 && type <= DType::UInt64; }
constexpr bool isHalf(DType type) { return type == DType::Float16 || type == DType::BFloat16; }
/// The type in which sums, statistics and optimizer state of such values are kept.
constexpr DType widenHalf(DType type) { return isHalf(type) ? DType::Float32 : type; }

std::size_t byteWidth(DType type);
/// Whether every value of `from` is also a value of `to`.
bool holdsAllValuesOf(DType to, DType from);

/// MindSpore's name: "float16".
std::string_view dtypeName(DType type);
/// The text IR's name: "f16".
std::string_view dtypeShortName(DType type);
/// Takes either name.
std::optional<DType> parseDType(std::string_view name);

float widenFloat16(std::uint16_t bits);
float widenBFloat16(std::uint16_t bits);
/// These round once, to nearest even.
std::uint16_t roundToFloat16(double value);
std::uint16_t roundToBFloat16(double value);

/// One element at a possibly unaligned address. Integers wrap; a float that is stored or loaded as
/// an integer is truncated and saturated to 64 bits first, with NaN as 0. uint64 keeps its bits.
double loadDouble(DType type, const void *element);
std::int64_t loadInteger(DType type, const void *element);
void storeDouble(DType type, void *element, double value);
void storeInteger(DType type, void *element, std::int64_t value);

} // namespace gradfuse
