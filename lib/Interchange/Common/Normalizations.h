// Normalizations that several formats have. Each takes a normalized axis.
#pragma once

#include "Common/Building.h"

namespace gradfuse::importing {

/// Over the axes from `axis` on. A null gamma or beta leaves the result as it is.
Expr layerNorm(Expr x, std::int64_t axis, double epsilon, Expr gamma = {}, Expr beta = {});

/// The mean and the variance that layerNorm() has computed beside its result `y`.
std::pair<Expr, Expr> statisticsOf(Expr y);

/// [N,C,...] as [N, groups, elements of a group].
Expr inGroups(Expr x, std::int64_t groups);

/// Applies a factor and an offset for each channel. Either may be null.
Expr scaleAndShiftChannels(Expr x, Expr scale, Expr shift);

/// The reciprocal of the root mean square over the axes from `axis` on, which stay as dims of 1.
Expr inverseRootMeanSquare(Expr x, std::int64_t axis, double epsilon);

/// The gradient of x, where `unit` is x normalized over the axes from `axis` on, by the factor
/// `scale`, and has the gradient `dy`.
Expr gradientThroughNormalization(Expr dy, Expr unit, Expr scale, std::int64_t axis);

} // namespace gradfuse::importing
