// The optimizer ops. Each is the whole update of one weight, by PyTorch's formulas, with its
// operands in MindSpore's order:
//
//   ApplyGradientDescent  (weight, lr, gradient, scale?) -> weight
//   ApplyMomentum         (weight, accum, lr, gradient, momentum, scale?) -> (weight, accum)
//   Adam, AdamWeightDecay, Lamb
//       (weight, m, v, beta1_power, beta2_power, lr, beta1, beta2, epsilon, gradient, scale?)
//           -> (weight, m, v)
//
// The state and the gradient have the weight's shape, and the other operands are scalars. Each
// operand may be of any float type. `scale` multiplies the gradient, which clips it and undoes loss
// scaling.
#pragma once

#include "gradfuse/IR/Op.h"

namespace gradfuse {

/// Where an optimizer's operands are.
struct UpdatePositions {
  /// How many operands are overwritten. These come first: the weight, then its state.
  std::size_t written;
  std::size_t gradient;
  /// The optional scale follows all the operands that are required.
  std::size_t scale;
};
inline constexpr UpdatePositions descentPositions{1, 2, 3};
inline constexpr UpdatePositions momentumPositions{2, 3, 5};
inline constexpr UpdatePositions adamPositions{3, 9, 10};

constexpr UpdatePositions updatePositions(Op optimizer) {
  return optimizer == Op::ApplyGradientDescent ? descentPositions
         : optimizer == Op::ApplyMomentum      ? momentumPositions
                                               : adamPositions;
}

} // namespace gradfuse

namespace gradfuse::attr {

/// AdamWeightDecay and Lamb add that multiple of the weight to the update, the others to the
/// gradient.
inline constexpr AttrKey<double> weightDecay{"weight_decay"};
/// A `scale` of zero marks a step whose gradients overflowed, and which changes nothing.
inline constexpr AttrKey<bool> skipOverflow{"skip_overflow"};

} // namespace gradfuse::attr
