#pragma once

#include "gradfuse/Interchange/ModelOutline.h"
#include "gradfuse/Interchange/Onnx.h"

namespace gradfuse {

enum class FileKind : std::uint8_t { Onnx, MindIR, Torch, TextIr, AkgKernel };

/// Refuses any other content, and says what it is if that is known.
FileKind kindOfFile(std::string_view bytes);

struct LoadedFile {
  FileKind kind;
  /// One, but text IR and an envelope of kernels may hold several.
  std::vector<Graph> graphs;
};

/// Reads a model, text IR or AKG JSON, told apart by content. "-" is standard input. Errors name
/// the file.
LoadedFile loadFile(const std::string &path, const ImportOptions &options,
                    const Diagnostics &diagnostics);
/// The same for a file that is already mapped.
LoadedFile loadFile(const Bytes &bytes, const std::string &path, const ImportOptions &options,
                    const Diagnostics &diagnostics);

/// What a file of any kind declares, without binding a dim. Of text IR and kernels, this has only
/// the inputs.
ModelOutline outlineFile(const Bytes &bytes, const std::string &path);

/// Loads a file, and applies the options that no reader does by itself: it raises a batch of 1, and
/// binds the inputs of any format to their values. It ends the model at `lastTensor` only where the
/// whole model is refused.
LoadedFile loadModel(const Bytes &bytes, const std::string &path, const ImportOptions &options,
                     const Diagnostics &diagnostics);

} // namespace gradfuse
