// Random draws that several formats have. All come from the generator that --seed starts.
#pragma once

#include "Common/Building.h"

namespace gradfuse::importing {

/// From [0, 1), in a float type.
Expr uniformDraws(Builder &build, const Shape &shape, DType dtype);
/// With mean 0 and variance 1, in a float type.
Expr normalDraws(Builder &build, const Shape &shape, DType dtype);

/// Coins that --eval-mode turns off, as it does every Dropout.
struct Coins {
  Coins(Builder &build, const Shape &shape, double chance);
  Expr isHeads, areOff;
};

/// A bool scalar that holds under --eval-mode.
inline Expr isEvaluating(Builder &build) { return Coins(build, {}, 0.5).areOff; }

} // namespace gradfuse::importing
