#pragma once

#include "gradfuse/Plan/Plan.h"

#include <llvm/ADT/StringMap.h>

namespace gradfuse::codegen {

/// Where a tensor lies. Buffer 0 is the arena.
struct Place {
  const TensorEntry *tensor = nullptr;
  /// The tensor at the end of the views and ref pairs that lead from this one.
  const TensorEntry *owner = nullptr;
  std::size_t buffer = 0;
  std::int64_t offset = 0;
};

class Memory {
public:
  /// Refuses tensors that do not fit the buffer that they are put in.
  explicit Memory(const KernelGraph &graph);
  const Place &operator[](const std::string &name) const;

  /// The tensors that have the buffers from 1 on.
  std::vector<const TensorEntry *> owners;
  std::int64_t arenaBytes = 0;

private:
  Place share(const TensorEntry &entry, const std::string &base) const;
  Place allocate(const TensorEntry &entry);

  llvm::StringMap<Place> places_;
};

} // namespace gradfuse::codegen
