// The changes to a saved model's nodes that adapters need, where new values of weights do not
// suffice.
#pragma once

#include "Onnx/Initializers.h"
#include "gradfuse/Interchange/OnnxSave.h"

namespace gradfuse::onnx {

/// Applies `options.adapters` and `options.tables`. New names begin with `prefix`.
void attachAdapters(const OnnxSaveOptions &options, const std::string &prefix, Model &model,
                    StoredValues &stored);

} // namespace gradfuse::onnx
