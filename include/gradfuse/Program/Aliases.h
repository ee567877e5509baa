#pragma once

#include "gradfuse/Program/KernelGraph.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/StringRef.h>

namespace gradfuse {

/// Which tensors of a kernel graph share a buffer. Tensors go by their positions in the graph.
class Aliases {
public:
  /// Refuses a tensor that does not fit the buffer that it shares. `graph` must outlive this.
  explicit Aliases(const KernelGraph &graph);

  std::size_t positionOf(llvm::StringRef name) const;
  /// The tensor at the end of the views and ref pairs that lead from this one, which may be itself.
  std::size_t ownerOf(std::size_t tensor) const { return owners_[tensor]; }

private:
  llvm::DenseMap<llvm::StringRef, std::size_t> positions_;
  std::vector<std::size_t> owners_;
};

} // namespace gradfuse
