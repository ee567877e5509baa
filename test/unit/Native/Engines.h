#pragma once

#include "Eval/Evaluate.h"
#include "gradfuse/Driver/Options.h"
#include "gradfuse/Tensor/Safetensors.h"

namespace gradfuse::test {

/// A new folder that is removed with this object.
struct ScratchFolder {
  ScratchFolder();
  ScratchFolder(const ScratchFolder &) = delete;
  ScratchFolder &operator=(const ScratchFolder &) = delete;
  ~ScratchFolder();

  std::string path;
};

/// The tests with the tag [cuda] are for the GPU too, which GRADFUSE_TEST_CUDA chooses.
bool runsCuda();

/// Compiles the graph without gradients, and runs it with the native engine.
Tensors runNatively(const Graph &graph, const Tensors &arguments, int level,
                    MathLibrary library = MathLibrary::Builtin, unsigned threads = 0);

/// Floats from -1 to 1, and integers from 0 to 4, for each parameter.
Tensors randomArguments(const Graph &graph, unsigned seed);

/// Runs the graphs of the text on random arguments, natively and in the reference evaluator.
void checkAgainstEval(std::string_view text, int level, double tolerance = 3e-6,
                      MathLibrary library = MathLibrary::Builtin);

/// Builds one graph of several unrelated ones, so that the C compiler runs once for them all.
Graph sideBySide(llvm::ArrayRef<Graph> graphs);

} // namespace gradfuse::test
