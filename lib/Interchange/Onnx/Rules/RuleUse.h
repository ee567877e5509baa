#pragma once

#include "Onnx/Rules/RuleFile.h"
#include "Onnx/Scope.h"

namespace gradfuse::onnx {

/// Imports a node as usual, and sends its results through a CustomGradient, whose region is the
/// rule for this node's types and attributes.
Bindings importWithRule(Scope &scope, const ModelNode &node, GradientRule &rule);

} // namespace gradfuse::onnx
