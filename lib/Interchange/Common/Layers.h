// Activations, normalizations and pools that both ONNX and MindSpore have.
#pragma once

#include "Common/Building.h"

namespace gradfuse::importing {

/// x above zero, else alpha * (exp(x / width) - 1).
Expr exponentialLinear(Expr x, double alpha, double width = 1);

/// Unlike Clip, it has no gradient at the bounds.
Expr hardSigmoid(Expr x, double alpha, double beta);

/// Over the axes from `axis` on. A null gamma or beta leaves the result as it is.
Expr layerNorm(Expr x, std::int64_t axis, double epsilon, Expr gamma = {}, Expr beta = {});

Expr maxPool(Expr x, const Attrs &attrs);

Expr averagePool(Expr x, const Attrs &attrs);

} // namespace gradfuse::importing
