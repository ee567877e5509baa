#pragma once

#include "Onnx/Initializers.h"
#include "gradfuse/Interchange/OnnxSave.h"

namespace gradfuse::onnx {

/// Appends the nodes that compute `head.pool` of `head.tensor`, whose elements are `dtype`, and
/// returns the name of their result. All new names start with `prefix`. Open dims stay open.
std::string_view appendPool(const OnnxHead &head, DType dtype, const std::string &prefix,
                            Model &model, StoredValues &stored);

} // namespace gradfuse::onnx
