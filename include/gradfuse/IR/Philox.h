// The generator of DropoutGenMask: Philox4x32-10 (Salmon et al., "Parallel random numbers: as easy
// as 1, 2, 3"). The key is the seed. The counter is (position / 4 in two words, step, stream).
#pragma once

#include <array>
#include <cmath>
#include <cstdint>

namespace gradfuse::philox {

inline constexpr int rounds = 10;
/// What each round multiplies words 0 and 2 of the counter by.
inline constexpr std::array<std::uint32_t, 2> multipliers{0xD2511F53, 0xCD9E8D57};

constexpr std::uint32_t lowWord(std::uint64_t x) { return static_cast<std::uint32_t>(x); }
constexpr std::uint32_t highWord(std::uint64_t x) { return static_cast<std::uint32_t>(x >> 32); }

constexpr std::array<std::uint32_t, 2> roundKey(std::uint64_t key, std::uint32_t round) {
  return {lowWord(key) + round * 0x9E3779B9, highWord(key) + round * 0xBB67AE85};
}

/// An element is kept if its random word is below this whole number.
inline double keepThreshold(double keepProb) { return std::ceil(std::ldexp(keepProb, 32)); }

} // namespace gradfuse::philox
