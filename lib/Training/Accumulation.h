// --accumulate. A *cycle* is the N steps that make one update, and a *part* is the batch of one of
// them. The state holds the loss and the gradients of the parts so far, as if these were one batch.
// None of it depends on a part's shape.
#pragma once

#include "Names.h"

namespace gradfuse::training {

class Accumulation {
public:
  /// `terms` is what this part weighs in a mean. If it is null, the parts are summed.
  Accumulation(Interface &interface, std::int64_t steps, Expr terms, bool isDataParallel);

  /// Whether this step ends its cycle.
  Expr isLast() const { return isLast_; }

  /// The factor for the start of backpropagation. It makes a part's gradients as small as they are
  /// in the large batch, so that 16-bit floats overflow at the same loss scale.
  double seedFactor() const { return share_ ? 1 / static_cast<double>(steps_) : 1; }

  /// Each adds the part's value to its state, and returns the value of the cycle so far.
  Expr addLoss(Expr loss);
  /// `gradient` is `scale` times too large, and the result is not. Under --data-parallel it is this
  /// rank's term, and the result is that of all ranks only in the last step.
  Expr addGradient(Expr weight, Expr gradient, double scale);

private:
  Expr addScalar(std::string_view name, DType dtype);
  Expr add(Expr state, Expr value, double scale, Expr factor = {});

  Interface &interface_;
  std::int64_t steps_;
  Expr isFirst_, isLast_;
  /// Their number, under --data-parallel.
  Expr ranks_;
  /// For a mean: whether this part and the cycle have terms, and the fractions of the cycle's terms
  /// that are in this part and in those before it.
  Expr partHasTerms_, cycleHasTerms_, share_, earlierShare_;
};

} // namespace gradfuse::training
