// Gradients through quantized tensors. Integers have none, so a quantizer gives its result a twin
// of float32 *levels*: the same numbers, with the gradient that they would have without rounding.
#pragma once

#include "Onnx/Ops/Families.h"

namespace gradfuse::onnx {

/// `value`, with the gradient of `smooth`, which must be finite.
Expr straightThrough(Expr value, Expr smooth);

/// Gives levels to the results of a node that moves or combines quantized tensors.
void passLevelsOn(const NodeView &node, const OpRow &row, Bindings &results);

} // namespace gradfuse::onnx
