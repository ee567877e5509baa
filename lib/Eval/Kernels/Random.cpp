// Dropout masks from Philox4x32-10 (Salmon et al., "Parallel random numbers: as easy as 1, 2, 3").
// The key is the seed. The counter is (position / 4 in two words, step, stream).
#include "Kernels/Kernels.h"

#include <cmath>

namespace gradfuse::kernels {
namespace {

using Counter = std::array<std::uint32_t, 4>;

constexpr std::uint32_t lowWord(std::uint64_t x) { return static_cast<std::uint32_t>(x); }
constexpr std::uint32_t highWord(std::uint64_t x) { return static_cast<std::uint32_t>(x >> 32); }

Counter philox(Counter counter, std::uint64_t key) {
  std::uint32_t key0 = lowWord(key), key1 = highWord(key);
  for (int round = 0; round < 10; ++round) {
    const std::uint64_t first = std::uint64_t{0xD2511F53} * counter[0];
    const std::uint64_t second = std::uint64_t{0xCD9E8D57} * counter[2];
    counter = {highWord(second) ^ counter[1] ^ key0, lowWord(second),
               highWord(first) ^ counter[3] ^ key1, lowWord(first)};
    key0 += 0x9E3779B9;
    key1 += 0xBB67AE85;
  }
  return counter;
}

} // namespace

Tensor dropoutMask(const Call &call) {
  const double threshold = std::ldexp(call.attrs.get(attr::keepProb), 32);
  const std::uint32_t step = lowWord(call[0].integerAt(0));
  const std::uint32_t stream = lowWord(call.attrs.get(attr::stream));
  const std::int64_t seed = call.attrs.get(attr::seed);
  Tensor mask(call.result());
  Counter words{};
  for (std::int64_t position = 0; position < mask.size(); ++position) {
    if (position % 4 == 0)
      words = philox({lowWord(position / 4), highWord(position / 4), step, stream}, seed);
    mask.data<bool>()[position] = words[position % 4] < threshold;
  }
  return mask;
}

} // namespace gradfuse::kernels
