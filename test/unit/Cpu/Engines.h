#pragma once

#include "Eval/Evaluate.h"
#include "gradfuse/Driver/Options.h"
#include "gradfuse/Tensor/Safetensors.h"

namespace gradfuse::test {

/// Compiles the graph for cpu without gradients, and runs it with the native engine.
Tensors runNatively(const Graph &graph, const Tensors &arguments, int level);

/// Builds one graph of several unrelated ones, so that the C compiler runs once for them all.
Graph sideBySide(llvm::ArrayRef<Graph> graphs);

} // namespace gradfuse::test
