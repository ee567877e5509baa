// Dropout masks.
#include "Kernels/Kernels.h"

#include "gradfuse/IR/Philox.h"

namespace gradfuse::kernels {
namespace {

using Counter = std::array<std::uint32_t, 4>;
using philox::highWord;
using philox::lowWord;

Counter scramble(Counter counter, std::uint64_t key) {
  for (int round = 0; round < philox::rounds; ++round) {
    const auto [key0, key1] = philox::roundKey(key, round);
    const std::uint64_t first = std::uint64_t{philox::multipliers[0]} * counter[0];
    const std::uint64_t second = std::uint64_t{philox::multipliers[1]} * counter[2];
    counter = {highWord(second) ^ counter[1] ^ key0, lowWord(second),
               highWord(first) ^ counter[3] ^ key1, lowWord(first)};
  }
  return counter;
}

} // namespace

Tensor dropoutMask(const Call &call) {
  const double threshold = philox::keepThreshold(call.attrs.get(attr::keepProb));
  const std::uint32_t step = lowWord(call[0].integerAt(0));
  const std::uint32_t stream = lowWord(call.attrs.get(attr::stream));
  const std::int64_t seed = call.attrs.get(attr::seed);
  Tensor mask(call.result());
  Counter words{};
  for (std::int64_t position = 0; position < mask.size(); ++position) {
    if (position % 4 == 0)
      words = scramble({lowWord(position / 4), highWord(position / 4), step, stream}, seed);
    mask.data<bool>()[position] = words[position % 4] < threshold;
  }
  return mask;
}

} // namespace gradfuse::kernels
