#pragma once

#include "Onnx/Initializers.h"

namespace gradfuse::onnx {

/// Sets the `facts` of the main graph's nodes, from what PyTorch's exporter has noted. Warns where
/// a cut in the gradient was assumed, or cannot be placed.
void recoverTrainingFacts(Model &model, const StoredValues &stored, const Diagnostics &diagnostics);

/// Warns of parameters that the exporter has dropped, copied, or folded into other tensors.
void warnOfLostParameters(const Model &model, const StoredValues &stored,
                          const Diagnostics &diagnostics);

} // namespace gradfuse::onnx
