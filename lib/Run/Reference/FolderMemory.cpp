#include "Reference/FolderMemory.h"

#include "gradfuse/Support/Error.h"

#include <cstring>

namespace gradfuse {

FolderMemory::FolderMemory(const Program &program) : places_(program) {
  // Whole words, so that the arena is aligned for any element.
  buffers_.emplace_back(Type{DType::Int64, {ceilDiv(places_.arenaEnd(), sizeof(std::int64_t))}});
  for (const TensorEntry *owner : places_.owners())
    buffers_.emplace_back(owner->type);
  for (const Tensor &buffer : buffers_)
    poison(buffer);
}

Tensor FolderMemory::operator[](const Place &place) const {
  const Tensor &buffer = buffers_[place.buffer];
  return {place.tensor->type, {std::make_shared<Tensor>(buffer), buffer.bytes() + place.offset}};
}

void FolderMemory::poisonArena() const { poison(buffers_.front()); }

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
