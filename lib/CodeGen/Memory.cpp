#include "Memory.h"

#include "gradfuse/IR/DeviceShape.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <algorithm>

namespace gradfuse::codegen {

Memory::Memory(const KernelGraph &graph) {
  llvm::StringMap<std::string> origins;
  for (const RefPair &pair : graph.refPairs)
    origins[pair.output] = pair.origin;
  for (const TensorEntry &entry : graph.tensors) {
    const auto origin = origins.find(entry.name);
    const Place place = entry.viewOf              ? share(entry, *entry.viewOf)
                        : origin != origins.end() ? share(entry, origin->second)
                                                  : allocate(entry);
    places_[entry.name] = place;
  }
  arenaBytes = targetInfo(TargetKind::Cpu).allocationBytes(arenaBytes);
}

const Place &Memory::operator[](const std::string &name) const {
  const auto found = places_.find(name);
  if (found == places_.end())
    fail("tensor {} is used before it is defined", quote(name));
  return found->second;
}

Place Memory::share(const TensorEntry &entry, const std::string &base) const {
  Place place = (*this)[base];
  const Type &type = place.tensor->type;
  if (deviceBytes(entry.type) != deviceBytes(type) || entry.type.dtype != type.dtype)
    fail("tensor {} is {}, so it cannot lie in the buffer of {}, which is {}", quote(entry.name),
         toString(entry.type), quote(base), toString(type));
  place.tensor = &entry;
  return place;
}

Place Memory::allocate(const TensorEntry &entry) {
  if (entry.role != TensorRole::Temp) {
    owners.push_back(&entry);
    return {&entry, &entry, owners.size()};
  }
  if (deviceBytes(entry.type) == 0)
    return {&entry, &entry};
  if (!entry.offset || *entry.offset % static_cast<std::int64_t>(byteWidth(entry.type.dtype)) != 0)
    fail("the temp {} needs an offset that is aligned for {}", quote(entry.name),
         dtypeName(entry.type.dtype));
  arenaBytes = std::max(arenaBytes, *entry.offset + deviceBytes(entry.type));
  return {&entry, &entry, 0, *entry.offset};
}

} // namespace gradfuse::codegen
