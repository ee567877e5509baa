#include "gradfuse/Program/BufferMap.h"

#include "gradfuse/IR/DeviceShape.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <algorithm>

namespace gradfuse {

BufferMap::BufferMap(const KernelGraph &graph) : aliases_(graph) {
  places_.reserve(graph.tensors.size());
  for (const TensorEntry &entry : graph.tensors) {
    const std::size_t owner = aliases_.ownerOf(places_.size());
    Place place = owner == places_.size() ? allocate(entry) : places_[owner];
    place.tensor = &entry;
    places_.push_back(place);
  }
}

Place BufferMap::allocate(const TensorEntry &entry) {
  if (entry.role != TensorRole::Temp) {
    owners_.push_back(&entry);
    return {&entry, &entry, owners_.size()};
  }
  if (deviceBytes(entry.type) == 0)
    return {&entry, &entry};
  if (!entry.offset)
    fail("the temp {} has no offset", quote(entry.name));
  if (*entry.offset % static_cast<std::int64_t>(byteWidth(entry.type.dtype)) != 0)
    fail("the offset {} of {} is not aligned for {}", *entry.offset, quote(entry.name),
         dtypeName(entry.type.dtype));
  arenaEnd_ = std::max(arenaEnd_, *entry.offset + deviceBytes(entry.type));
  return {&entry, &entry, 0, *entry.offset};
}

} // namespace gradfuse
