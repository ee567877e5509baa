#include "gradfuse/Program/BufferMap.h"

#include "gradfuse/IR/DeviceShape.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <algorithm>

namespace gradfuse {

BufferMap::BufferMap(llvm::ArrayRef<EntryPoint> entries) {
  for (const EntryPoint &entry : entries) {
    auto &[aliases, places] = entries_.emplace_back(EntryPlaces{Aliases(entry.graph)});
    places.reserve(entry.graph.tensors.size());
    for (const TensorEntry &tensor : entry.graph.tensors) {
      const std::size_t owner = aliases.ownerOf(places.size());
      Place place = owner == places.size() ? allocate(tensor) : places[owner];
      place.tensor = &tensor;
      places.push_back(place);
    }
  }
}

std::size_t BufferMap::bufferFor(const TensorEntry &entry) {
  std::size_t buffer = owners_.size() + 1;
  // The name of a constant that is not stored means nothing outside its entry.
  if (entry.role != TensorRole::Constant || !entry.fill)
    buffer = shared_.try_emplace({entry.role, entry.name}, buffer).first->second;
  if (buffer > owners_.size())
    owners_.push_back(&entry);
  else if (deviceBytes(entry.type) > deviceBytes(owners_[buffer - 1]->type))
    owners_[buffer - 1] = &entry;
  return buffer;
}

Place BufferMap::allocate(const TensorEntry &entry) {
  if (entry.role != TensorRole::Temp)
    return {&entry, &entry, bufferFor(entry)};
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
