#pragma once

#include "gradfuse/Interchange/Import.h"

namespace gradfuse {

/// Reads a model whose external data lies in `folder`. Weights point into the mapped files.
/// The caller adds the file's name to errors.
Graph importOnnx(const Bytes &file, const std::string &folder, const ImportOptions &options,
                 const Diagnostics &diagnostics);

/// Whether the bytes begin as an ONNX model does, or hold its fields in another order.
bool looksLikeOnnx(std::string_view bytes);

/// The ONNX ops that can be imported, sorted by name.
std::vector<SupportedOp> supportedOnnxOps();

} // namespace gradfuse
