// PyTorch's tensors share memory and change in place, and the IR's values do neither.
//
// A *storage* holds the newest value of a tensor that owns its memory. A view is the chain of IR
// nodes that leads from there to the view's own value. Writing to a view undoes that chain, and
// gives the storage a new value. Reading a view after that builds the chain again.
#pragma once

#include "Common/Building.h"
#include "Torch/Program.h"

namespace gradfuse::torch {

class Tensor {
public:
  /// A tensor that owns its memory. `hasHistory` says whether a gradient may flow back from it.
  static TensorRef owning(Expr value, const TensorMeta *meta, bool hasHistory = true);
  /// `value` follows by view ops from the newest value of `parent`, or of its storage.
  static TensorRef viewing(const TensorRef &parent, Expr value, const TensorMeta *meta);
  /// Shares the values of `source`, but not its gradient.
  static TensorRef detaching(const TensorRef &source);

  /// The newest value.
  Expr read();
  /// An untracked write changes the values, and leaves the gradient's way as it was.
  void write(Expr value, bool isTracked);

  /// Whether a gradient may flow back from it, and whether from what it was detached from.
  bool hasHistory() const;
  bool isCutFromHistory() const;

  /// Null for a number that was taken out of a tensor.
  const TensorMeta *meta() const { return meta_; }
  /// The elements of its storage, as a vector in the order of PyTorch's memory.
  Expr readMemory();
  const TensorMeta *metaOfStorage() const;

private:
  struct Storage;

  std::shared_ptr<Storage> storage_;
  const TensorMeta *meta_ = nullptr;
  /// `value_` follows from `root_`, which was the storage's value then.
  Expr root_, value_;
};

/// `whole` with `value` in the place of `view`, which follows from it by view ops.
Expr withViewReplaced(Expr whole, Expr view, Expr value);

/// Whether the elements of both, in row-major order, lie at the same distances in memory. Only
/// then does PyTorch's `reshape`, `contiguous` or `to` give a view and not a copy.
bool haveSameSpacing(const TensorMeta &a, const TensorMeta &b);

inline Expr detached(Expr x) {
  return x.builder().graph().constantOf(x) || !isFloat(x.dtype()) ? x : unary(Op::StopGradient, x);
}

} // namespace gradfuse::torch
