// What a collective sends and receives, for the executor and the writers of source alike.
#pragma once

#include "gradfuse/Program/BufferMap.h"

namespace gradfuse {

/// Bytes that all ranks exchange in one call. They may reach beyond the tensor at `start`.
struct Stretch {
  Place start;
  std::int64_t bytes = 0;
};

/// An AllReduce gives its whole bucket, with the gaps between its tensors, and a Broadcast each of
/// its tensors. What is too large for one call comes in pieces. Refuses a launch that does not work
/// in place, and a bucket that does not lie together.
std::vector<Stretch> stretchesOf(const KernelEntry &collective, const EntryPlaces &places);

} // namespace gradfuse
