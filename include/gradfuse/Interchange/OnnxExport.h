// Writes a step as a model of standard ONNX ops. docs/onnx-export.md describes the file.
#pragma once

#include "gradfuse/IR/Graph.h"
#include "gradfuse/Support/Diagnostics.h"

#include <memory>
#include <string>

namespace gradfuse {

namespace onnx {
class ModelFiles;
} // namespace onnx

/// A step that has been written, but is not yet at its path. Earlier files stay until commit().
class OnnxExport {
public:
  /// The parameters and outputs of `step` must have names. One error names all the ops that ONNX
  /// cannot spell.
  OnnxExport(Graph step, const std::string &path);
  ~OnnxExport();

  void commit(const Diagnostics &diagnostics);

  /// Where a large model at `path` keeps its tensors.
  static std::string dataPathOf(const std::string &path);

private:
  std::unique_ptr<onnx::ModelFiles> files_;
};

} // namespace gradfuse
