#pragma once

#include "gradfuse/Interchange/Import.h"
#include "gradfuse/Interchange/ModelOutline.h"

namespace gradfuse {

/// Reads a model whose external data lies in `folder`. Weights point into the mapped files.
/// The caller adds the file's name to errors.
Graph importOnnx(const Bytes &file, const std::string &folder, const ImportOptions &options,
                 const Diagnostics &diagnostics);

/// What the file declares, also if it has open dims or unsupported ops. An op counts as supported
/// if `definitions` has a function for it.
ModelOutline outlineOnnx(const Bytes &file, const std::string &folder,
                         const GradientRuleFile *definitions = nullptr);

/// Whether the bytes begin as an ONNX model does, or hold its fields in another order.
bool looksLikeOnnx(std::string_view bytes);

/// The ONNX ops that can be imported, sorted by name.
std::vector<SupportedOp> supportedOnnxOps();

} // namespace gradfuse
