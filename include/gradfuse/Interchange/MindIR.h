// Reads the files that mindspore.export writes, from MindSpore 1.1 on.
#pragma once

#include "gradfuse/Interchange/Import.h"
#include "gradfuse/Interchange/ModelOutline.h"

namespace gradfuse {

/// Reads the model at `path`, beside which its split weights lie. Weights point into the mapped
/// files. The caller adds the file's name to errors.
Graph importMindIR(const Bytes &file, const std::string &path, const ImportOptions &options,
                   const Diagnostics &diagnostics);

/// What the file declares, also if it has open dims or unsupported ops.
ModelOutline outlineMindIR(const Bytes &file, const std::string &path);

/// Whether the bytes have the structure of a MindIR file, even a truncated or an encrypted one. The
/// first byte is a line feed, so ask this before taking the file for text.
bool looksLikeMindIR(std::string_view bytes);

/// The MindSpore ops that can be imported, sorted by name.
std::vector<SupportedOp> supportedMindIROps();

} // namespace gradfuse
