#pragma once

#include "gradfuse/IR/Builder.h"

namespace gradfuse::onnx::exporting {

/// An elementwise op on float32 or float64 that ONNX lacks, or that onnxruntime has only for
/// float32. Null for any other. A unary op ignores `y`.
Expr realFunction(Op op, Expr x, Expr y);

} // namespace gradfuse::onnx::exporting
