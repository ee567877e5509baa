#include "Common/Random.h"

#include "Common/Layers.h"

#include <numbers>

namespace gradfuse::importing {

Expr uniformDraws(Builder &build, const Shape &shape, DType dtype) {
  const Expr draws = build.create(Op::RandomUniform, {}, {{attr::shape, shape}});
  if (!isHalf(dtype))
    return cast(draws, dtype);
  // Rounding to the nearest 16-bit float could give 1.
  const double steps = dtype == DType::Float16 ? 0x1p11 : 0x1p8;
  return cast(unary(Op::Floor, draws * steps) / steps, dtype);
}

/// Box and Muller's transform.
Expr normalDraws(Builder &build, const Shape &shape, DType dtype) {
  const Expr radius = sqrt(log(1 - uniformDraws(build, shape, widenHalf(dtype))) * -2);
  const Expr angle = uniformDraws(build, shape, widenHalf(dtype)) * (2 * std::numbers::pi);
  return cast(radius * unary(Op::Cos, angle), dtype);
}

Coins::Coins(Builder &build, const Shape &shape, double chance) {
  const Exprs dropped = dropOut(build.splat(DType::Float32, shape, 1), chance);
  isHeads = dropped[1];
  areOff = equal(dropped[0], 1);
}

} // namespace gradfuse::importing
