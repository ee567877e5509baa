#pragma once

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

} // namespace gradfuse
