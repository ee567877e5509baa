// Puts trained adapters into the model that --save-model writes.
#pragma once

#include "gradfuse/Interchange/OnnxSave.h"
#include "gradfuse/Training/Adapter.h"

namespace gradfuse {

/// Refuses an adapter that mergeAdapter cannot put into an ONNX model.
void requireMergeable(const Adapter &adapter);

/// Adds the adapter to its weight among `options.weights`, which also hold A and B. A quantized
/// weight stays as it is, since rounding would lose the adapter, and gets an OnnxAdapter.
void mergeAdapter(const Adapter &adapter, OnnxSaveOptions &options);

} // namespace gradfuse
