#include "FolderMemory.h"

#include "gradfuse/IR/DeviceShape.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <cstring>

namespace gradfuse {

FolderMemory::FolderMemory(const KernelGraph &graph) {
  std::int64_t arenaEnd = 0;
  for (const TensorEntry &entry : graph.tensors)
    if (entry.offset)
      arenaEnd = std::max(arenaEnd, *entry.offset + deviceBytes(entry.type));
  // Whole words, so that the arena is aligned for any element.
  arena_ = Tensor(Type{DType::Int64, {ceilDiv(arenaEnd, sizeof(std::int64_t))}});
  poisonArena();

  llvm::StringMap<std::string> origins;
  for (const RefPair &pair : graph.refPairs)
    if (!origins.try_emplace(pair.output, pair.origin).second)
      fail("tensor {} is the output of two ref pairs", quote(pair.output));
  for (const TensorEntry &entry : graph.tensors) {
    const auto origin = origins.find(entry.name);
    Place place = entry.viewOf              ? share(entry, *entry.viewOf)
                  : origin != origins.end() ? share(entry, origin->second)
                                            : Place{allocate(entry), &entry};
    places_[entry.name] = std::move(place);
  }
}

const FolderMemory::Place &FolderMemory::placeOf(const std::string &name) const {
  const auto found = places_.find(name);
  if (found == places_.end())
    fail("tensor {} is used before it is defined", quote(name));
  return found->second;
}

FolderMemory::Place FolderMemory::share(const TensorEntry &entry, const std::string &base) const {
  const Place &place = placeOf(base);
  if (deviceBytes(entry.type) != deviceBytes(place.tensor.type()) ||
      entry.type.dtype != place.tensor.dtype())
    fail("tensor {} is {}, so it cannot lie in the buffer of {}, which is {}", quote(entry.name),
         toString(entry.type), quote(base), toString(place.tensor.type()));
  return {place.tensor.viewAs(entry.type), place.owner};
}

Tensor FolderMemory::allocate(const TensorEntry &entry) const {
  if (entry.role != TensorRole::Temp || deviceBytes(entry.type) == 0) {
    Tensor own(entry.type);
    poison(own);
    return own;
  }
  if (!entry.offset)
    fail("the temp {} has no offset", quote(entry.name));
  if (*entry.offset % static_cast<std::int64_t>(byteWidth(entry.type.dtype)) != 0)
    fail("the offset {} of {} is not aligned for {}", *entry.offset, quote(entry.name),
         dtypeName(entry.type.dtype));
  return {entry.type, {std::make_shared<Tensor>(arena_), arena_.bytes() + *entry.offset}};
}

void FolderMemory::poisonArena() const { poison(arena_); }

void poison(const Tensor &tensor) {
  if (tensor.byteSize() > 0)
    std::memset(tensor.bytes(), 0xFF, tensor.byteSize());
}

void copyBytes(const Tensor &from, const Tensor &to) {
  if (from.byteSize() != to.byteSize() || from.dtype() != to.dtype())
    fail("{} does not fit the buffer of {}", toString(from.type()), toString(to.type()));
  if (to.byteSize() > 0)
    std::memmove(to.bytes(), from.bytes(), to.byteSize());
}

} // namespace gradfuse
