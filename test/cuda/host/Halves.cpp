// Floats of 16 bits, and the warp's instructions on them, as the PTX manual lays their operands
// out.
#include "Host.h"

#include <array>
#include <bit>
#include <cmath>
#include <cstring>

namespace host {
namespace {

template <class T> T offerOf(const char *offers, unsigned lane) {
  T value;
  std::memcpy(&value, offers + lane * mostOfferedBytes, sizeof value);
  return value;
}

} // namespace

float widen(std::uint16_t bits, bool isBFloat) {
  if (isBFloat)
    return std::bit_cast<float>(std::uint32_t{bits} << 16);
  const int exponent = bits >> 10 & 31, fraction = bits & 1023;
  const float size = exponent == 31
                         ? (fraction != 0 ? NAN : INFINITY)
                         : std::ldexp(static_cast<float>(fraction + (exponent > 0 ? 1024 : 0)),
                                      std::max(exponent, 1) - 25);
  return bits >> 15 != 0 ? -size : size;
}

std::uint16_t narrow(double value, bool isBFloat) {
  const int fractionBits = isBFloat ? 7 : 10, leastExponent = isBFloat ? -126 : -14;
  const double infinity = isBFloat ? 0x7f80 : 0x7c00, size = std::abs(value);
  if (std::isnan(value))
    return 0x7fff;
  const int exponent = size == 0 ? leastExponent : std::clamp(std::ilogb(size), leastExponent, 200);
  const double bits = std::nearbyint(std::ldexp(size, fractionBits - exponent)) +
                      ((exponent - leastExponent) << fractionBits);
  return static_cast<std::uint16_t>(std::min(bits, infinity) + (std::signbit(value) ? 0x8000 : 0));
}

std::size_t bytesOf(cudaDataType type) {
  return type == CUDA_R_64F ? 8 : type == CUDA_R_32F ? 4 : 2;
}

double readElement(cudaDataType type, const void *array, std::int64_t index) {
  if (type == CUDA_R_64F)
    return static_cast<const double *>(array)[index];
  if (type == CUDA_R_32F)
    return static_cast<const float *>(array)[index];
  return widen(static_cast<const std::uint16_t *>(array)[index], type == CUDA_R_16BF);
}

void writeElement(cudaDataType type, void *array, std::int64_t index, double value) {
  if (type == CUDA_R_64F)
    static_cast<double *>(array)[index] = value;
  else if (type == CUDA_R_32F)
    static_cast<float *>(array)[index] = static_cast<float>(value);
  else
    static_cast<std::uint16_t *>(array)[index] =
        narrow(static_cast<float>(value), type == CUDA_R_16BF);
}

void multiplyTiles(float *sums, const std::uint32_t *a, const std::uint32_t *b, bool isBFloat) {
  using Registers = std::array<std::uint32_t, 6>;
  const Registers own{a[0], a[1], a[2], a[3], b[0], b[1]};
  const char *offers = exchange("mma", &own, sizeof own);
  const auto elementOf = [&](unsigned group, unsigned k, unsigned position) {
    const std::uint32_t pair = offerOf<Registers>(offers, 4 * group + k % 8 / 2)[position];
    return double{widen(static_cast<std::uint16_t>(pair >> (k % 2 * 16)), isBFloat)};
  };
  const unsigned lane = threadIdx.x % 32;
  for (unsigned index = 0; index < 4; ++index) {
    const unsigned column = lane % 4 * 2 + index % 2;
    double sum = sums[index];
    for (unsigned k = 0; k < 16; ++k)
      sum += elementOf(lane / 4, k, index / 2 + k / 8 * 2) * elementOf(column, k, 4 + k / 8);
    sums[index] = static_cast<float>(sum);
  }
}

void loadMatrices(std::uint32_t *to, const std::uint16_t *row, bool transposes) {
  using Row = std::array<std::uint16_t, 8>;
  requireShared(row, sizeof(Row));
  const char *offers = exchange("ldmatrix", row, sizeof(Row));
  const unsigned lane = threadIdx.x % 32, group = lane / 4;
  for (unsigned matrix = 0; matrix < 4; ++matrix) {
    const auto at = [&](unsigned pair) -> std::uint32_t {
      return offerOf<Row>(offers,
                          8 * matrix + (transposes ? pair : group))[transposes ? group : pair];
    };
    to[matrix] = at(lane % 4 * 2) | at(lane % 4 * 2 + 1) << 16;
  }
}

} // namespace host
