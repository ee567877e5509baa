// Activations that several formats have.
#pragma once

#include "Common/Building.h"

namespace gradfuse::importing {

inline constexpr double seluAlpha = 1.6732632423543772, seluScale = 1.0507009873554805;

/// x above zero, else alpha * (exp(x / width) - 1).
Expr exponentialLinear(Expr x, double alpha, double width = 1);

/// SELU.
Expr scaledExponentialLinear(Expr x);

/// Unlike Clip, it has no gradient at the bounds.
Expr hardSigmoid(Expr x, double alpha, double beta);

/// With PyTorch's slope of 1/6.
Expr hardSigmoid(Expr x);
Expr hardSwish(Expr x);
Expr silu(Expr x);
Expr mish(Expr x);
Expr softsign(Expr x);
Expr logSigmoid(Expr x);
Expr gelu(Expr x, bool byTanh);
Expr leakyRelu(Expr x, double slope);
/// There is one slope, or one for each channel.
Expr parametricRelu(Expr x, Expr slopes);
/// Linear where beta * x is above the threshold.
Expr scaledSoftplus(Expr x, double beta, double threshold);
/// Zero within the limit. The soft form moves the rest towards zero by as much.
Expr shrink(Expr x, double limit, bool isSoft);

} // namespace gradfuse::importing
