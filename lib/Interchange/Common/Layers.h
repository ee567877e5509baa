// Activations, normalizations and pools that several formats have.
#pragma once

#include "Common/Building.h"

namespace gradfuse::importing {

/// x above zero, else alpha * (exp(x / width) - 1).
Expr exponentialLinear(Expr x, double alpha, double width = 1);

/// SELU.
Expr scaledExponentialLinear(Expr x);

/// Unlike Clip, it has no gradient at the bounds.
Expr hardSigmoid(Expr x, double alpha, double beta);

Expr hardSigmoid(Expr x);
Expr hardSwish(Expr x);
Expr silu(Expr x);
Expr mish(Expr x);
/// There is one slope, or one for each channel.
Expr parametricRelu(Expr x, Expr slopes);
/// Linear where beta * x is above the threshold.
Expr scaledSoftplus(Expr x, double beta, double threshold);
/// Zero within the limit. The soft form moves the rest towards zero by as much.
Expr shrink(Expr x, double limit, bool isSoft);

/// Over the axes from `axis` on. A null gamma or beta leaves the result as it is.
Expr layerNorm(Expr x, std::int64_t axis, double epsilon, Expr gamma = {}, Expr beta = {});

Expr maxPool(Expr x, const Attrs &attrs);

Expr averagePool(Expr x, const Attrs &attrs);

/// An average whose sum is divided by `divisor` instead, unless that is zero.
Expr dividedPool(Expr x, const Attrs &attrs, std::int64_t divisor);

/// The result and the mask. One draw serves all the axes from `sharedFrom` on.
Exprs dropOut(Expr x, double keep, std::int64_t sharedFrom = maxRank);

/// Gather on axis 0, through which the row `paddingRow` gets no gradient.
Expr embedWithPadding(Expr table, Expr indices, std::int64_t paddingRow);

/// Repeats each head of keys or values, on axis -3, for the neighbouring query heads that share it.
Expr sharedAmongHeads(Expr x, std::int64_t heads);

} // namespace gradfuse::importing
