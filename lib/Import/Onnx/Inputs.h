#pragma once

#include "Onnx/Model.h"
#include "gradfuse/Import/Onnx.h"

namespace gradfuse::onnx {

struct BoundInput {
  std::string_view name;
  Type type;
};

/// The inputs of the main graph that are not initializers, with every dim bound. Refuses open
/// dims, all in one message, and options that name nothing or contradict the model or each other.
std::vector<BoundInput> bindInputs(const ModelGraph &graph, const ImportOptions &options);

} // namespace gradfuse::onnx
