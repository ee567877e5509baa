#pragma once

#include "Onnx/Initializers.h"
#include "gradfuse/Support/File.h"

#include <optional>

namespace gradfuse::onnx {

/// Writes a model, and beside it its large tensors if it would exceed `maxFileBytes`. Earlier files
/// stay as they are until commit().
class ModelFiles {
public:
  ModelFiles(const Model &model, const StoredValues &stored, TensorReader &tensors,
             const std::string &path, std::size_t maxFileBytes);

  void commit(const Diagnostics &diagnostics);

  static std::string dataPathOf(const std::string &path) { return path + ".data"; }

private:
  std::string dataPath_;
  OutputFile file_;
  std::optional<OutputFile> dataFile_;
};

} // namespace gradfuse::onnx
