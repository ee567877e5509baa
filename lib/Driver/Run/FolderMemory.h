#pragma once

#include "gradfuse/Plan/KernelGraph.h"
#include "gradfuse/Tensor/Tensor.h"

#include <llvm/ADT/StringMap.h>

namespace gradfuse {

/// The buffers of a compiled folder's tensors, laid out as its kernel graph says.
class FolderMemory {
public:
  /// Everything starts as poison. Refuses tensors that do not fit the buffer that they are put in.
  explicit FolderMemory(const KernelGraph &graph);

  const Tensor &operator[](const std::string &name) const { return placeOf(name).tensor; }
  /// The tensor at the end of the views and ref pairs that lead from this one.
  const TensorEntry &ownerOf(const std::string &name) const { return *placeOf(name).owner; }

  /// No temp outlives a step.
  void poisonArena() const;

private:
  struct Place {
    Tensor tensor;
    const TensorEntry *owner = nullptr;
  };

  const Place &placeOf(const std::string &name) const;
  Place share(const TensorEntry &entry, const std::string &base) const;
  Tensor allocate(const TensorEntry &entry) const;

  Tensor arena_;
  llvm::StringMap<Place> places_;
};

/// Sets every bit, which is NaN in each float type.
void poison(const Tensor &tensor);

/// Overwrites the buffer of `to`, which must be as large as that of `from`.
void copyBytes(const Tensor &from, const Tensor &to);

} // namespace gradfuse
