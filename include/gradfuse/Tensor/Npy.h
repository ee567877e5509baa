#pragma once

#include "gradfuse/Support/Diagnostics.h"
#include "gradfuse/Tensor/Safetensors.h"

namespace gradfuse {

class ZipArchive;

/// Reads one array that numpy.save wrote: bool, integer or float, in either byte order and either
/// memory order. Where it can, the literal points into the mapped file. Errors name the file.
Literal readNpy(const std::string &path);

/// The same for a file's content.
Literal parseNpy(const Bytes &file);

/// The arrays that numpy.savez wrote. One of text or objects is left out, with a warning.
LiteralMap parseNpz(const ZipArchive &archive, const Diagnostics &diagnostics);

} // namespace gradfuse
