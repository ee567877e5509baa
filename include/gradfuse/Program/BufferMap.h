// Where the tensors of a kernel graph lie, for the executor and the C generator alike.
#pragma once

#include "gradfuse/Program/Aliases.h"

namespace gradfuse {

struct Place {
  const TensorEntry *tensor = nullptr;
  /// The tensor at the end of the views and ref pairs that lead from this one.
  const TensorEntry *owner = nullptr;
  /// Buffer 0 is the arena.
  std::size_t buffer = 0;
  std::int64_t offset = 0;
};

class BufferMap {
public:
  /// Refuses tensors that do not fit the buffer that they are put in. `graph` must outlive this.
  explicit BufferMap(const KernelGraph &graph);

  const Place &operator[](const std::string &name) const {
    return places_[aliases_.positionOf(name)];
  }
  /// The tensors that have the buffers from 1 on.
  llvm::ArrayRef<const TensorEntry *> owners() const { return owners_; }
  /// Where the last temp ends.
  std::int64_t arenaEnd() const { return arenaEnd_; }

private:
  Place allocate(const TensorEntry &entry);

  Aliases aliases_;
  std::vector<Place> places_;
  std::vector<const TensorEntry *> owners_;
  std::int64_t arenaEnd_ = 0;
};

} // namespace gradfuse
