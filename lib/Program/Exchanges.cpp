#include "gradfuse/Program/Exchanges.h"

#include "gradfuse/IR/DeviceShape.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse {

static std::vector<Stretch> tensorsInPlace(const KernelEntry &collective,
                                           const EntryPlaces &places) {
  Types operands;
  for (const std::string &name : collective.inputs)
    operands.push_back(places[name].tensor->type);
  if (inferTypes({collective.op, collective.attrs}, operands).size() != collective.outputs.size())
    fail("it needs an output for each tensor that it exchanges");
  std::vector<Stretch> tensors;
  for (const auto [input, output] : llvm::zip(collective.inputs, collective.outputs)) {
    const Place &place = places[input];
    if (place.owner != places[output].owner)
      fail("it works in place, but {} does not lie in {}", quote(output), quote(input));
    if (collective.attrs.get(attr::once) && !isParameter(*place.owner))
      fail("it runs before the first step, so it cannot read {}", quote(input));
    if (const std::int64_t bytes = deviceBytes(place.tensor->type); bytes > 0)
      tensors.push_back({place, bytes});
  }
  return tensors;
}

static Stretch joinBucket(llvm::ArrayRef<Stretch> tensors) {
  // More than any device's alignment and spare bytes together.
  constexpr std::int64_t widestGap = 1024;
  Stretch bucket{tensors.front().start};
  for (const auto &[place, bytes] : tensors) {
    const std::int64_t gap = place.offset - bucket.start.offset - bucket.bytes;
    if (place.buffer != bucket.start.buffer || gap < 0 || gap > widestGap)
      fail("its tensors must lie side by side, but {} does not", quote(place.tensor->name));
    bucket.bytes += gap + bytes;
  }
  return bucket;
}

std::vector<Stretch> stretchesOf(const KernelEntry &collective, const EntryPlaces &places) {
  // MPI counts in an int.
  constexpr std::int64_t mostBytes = 1 << 30;
  std::vector<Stretch> wholes = tensorsInPlace(collective, places), pieces;
  if (collective.op == Op::AllReduce && !wholes.empty())
    wholes = {joinBucket(wholes)};
  for (auto [start, bytes] : wholes)
    for (; bytes > 0; bytes -= mostBytes, start.offset += mostBytes)
      pieces.push_back({start, std::min(bytes, mostBytes)});
  return pieces;
}

} // namespace gradfuse
