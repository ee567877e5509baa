#pragma once

#include "Onnx/Ops/Families.h"

namespace gradfuse::onnx {

/// Whether `mask` is 1 by chance and otherwise 0, and `divisor` is that chance. The quotient is how
/// exporters spell stochastic depth.
bool isDroppingMask(const NodeView &node, Expr mask, Expr divisor);

} // namespace gradfuse::onnx
