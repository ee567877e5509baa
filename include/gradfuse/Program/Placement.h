// Where the tensors of a kernel graph lie, for the executor and the C generator alike.
#pragma once

#include "gradfuse/Program/KernelGraph.h"

#include <llvm/ADT/StringMap.h>

namespace gradfuse {

/// Buffer 0 is the arena.
struct Place {
  const TensorEntry *tensor = nullptr;
  /// The tensor at the end of the views and ref pairs that lead from this one.
  const TensorEntry *owner = nullptr;
  std::size_t buffer = 0;
  std::int64_t offset = 0;
};

class Placement {
public:
  /// Refuses tensors that do not fit the buffer that they are put in. `graph` must outlive this.
  explicit Placement(const KernelGraph &graph);

  const Place &operator[](const std::string &name) const;
  /// The tensors that have the buffers from 1 on.
  llvm::ArrayRef<const TensorEntry *> owners() const { return owners_; }
  /// Where the last temp ends.
  std::int64_t arenaEnd() const { return arenaEnd_; }

private:
  Place share(const TensorEntry &entry, const std::string &base) const;
  Place allocate(const TensorEntry &entry);

  llvm::StringMap<Place> places_;
  std::vector<const TensorEntry *> owners_;
  std::int64_t arenaEnd_ = 0;
};

} // namespace gradfuse
