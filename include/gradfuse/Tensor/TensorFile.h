#pragma once

#include "gradfuse/Support/Diagnostics.h"
#include "gradfuse/Tensor/Safetensors.h"

#include <vector>

namespace gradfuse {

/// Named tensors, from any of the files that people keep them in.
struct TensorFile {
  LiteralMap tensors;
  Metadata metadata;
  /// Every file that was read.
  std::vector<std::string> paths;
  /// Whether that was one safetensors file.
  bool isSafetensors = false;
};

/// Reads a safetensors file, a .npz archive, the JSON index of a sharded checkpoint, or a folder
/// that Hugging Face's save_pretrained wrote. The content tells which. Errors name the file.
TensorFile readTensorFile(const std::string &path, const Diagnostics &diagnostics);

} // namespace gradfuse
