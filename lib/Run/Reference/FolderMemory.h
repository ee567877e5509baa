#pragma once

#include "gradfuse/Program/BufferMap.h"
#include "gradfuse/Tensor/Tensor.h"

#include <vector>

namespace gradfuse {

/// The buffers of a compiled folder's tensors, laid out as its kernel graph says.
class FolderMemory {
public:
  /// Everything starts as poison. Refuses tensors that do not fit the buffer that they are put in.
  explicit FolderMemory(const Program &program);

  const EntryPlaces &placesOf(std::size_t entry) const { return places_.ofEntry(entry); }
  Tensor operator[](const Place &place) const;

  /// No temp outlives a step.
  void poisonArena() const;

private:
  BufferMap places_;
  /// The arena comes first.
  std::vector<Tensor> buffers_;
};

/// Sets every bit, which is NaN in each float type.
void poison(const Tensor &tensor);

/// Overwrites the buffer of `to`, which must be as large as that of `from`.
void copyBytes(const Tensor &from, const Tensor &to);

} // namespace gradfuse
