// Reads the .pt2 files that torch.export.save writes, from PyTorch 2.9 on. Nothing is unpickled.
#pragma once

#include "gradfuse/Interchange/Import.h"
#include "gradfuse/Interchange/ModelOutline.h"

namespace gradfuse {

/// Weights point into the file. The caller adds the file's name to errors.
Graph importTorch(const Bytes &file, const ImportOptions &options, const Diagnostics &diagnostics);

/// What the file declares, also if it has open dims or unsupported ops.
ModelOutline outlineTorch(const Bytes &file);

/// Whether the bytes are a zip archive with an exported program in it, of any release.
bool looksLikeTorchExport(std::string_view bytes);

/// The ATen ops that can be imported, sorted by name.
std::vector<SupportedOp> supportedTorchOps();

} // namespace gradfuse
