#include "gradfuse/Program/Placement.h"

#include "gradfuse/IR/DeviceShape.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <algorithm>

namespace gradfuse {

Placement::Placement(const KernelGraph &graph)
    : places_(static_cast<unsigned>(graph.tensors.size())) {
  llvm::StringMap<std::string> origins;
  for (const RefPair &pair : graph.refPairs)
    if (!origins.try_emplace(pair.output, pair.origin).second)
      fail("tensor {} is the output of two ref pairs", quote(pair.output));
  for (const TensorEntry &entry : graph.tensors) {
    const auto origin = origins.find(entry.name);
    const Place place = entry.viewOf              ? share(entry, *entry.viewOf)
                        : origin != origins.end() ? share(entry, origin->second)
                                                  : allocate(entry);
    places_[entry.name] = place;
  }
}

const Place &Placement::operator[](const std::string &name) const {
  const auto found = places_.find(name);
  if (found == places_.end())
    fail("tensor {} is used before it is defined", quote(name));
  return found->second;
}

Place Placement::share(const TensorEntry &entry, const std::string &base) const {
  Place place = (*this)[base];
  const Type &type = place.tensor->type;
  if (deviceBytes(entry.type) != deviceBytes(type) || entry.type.dtype != type.dtype)
    fail("tensor {} is {}, so it cannot lie in the buffer of {}, which is {}", quote(entry.name),
         toString(entry.type), quote(base), toString(type));
  place.tensor = &entry;
  return place;
}

Place Placement::allocate(const TensorEntry &entry) {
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
