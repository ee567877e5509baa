#pragma once

#include "gradfuse/IR/Literal.h"

namespace gradfuse {

/// Reads one array that numpy.save wrote: bool, integer or float, in either byte order and either
/// memory order. Where it can, the literal points into the mapped file. Errors name the file.
Literal readNpy(const std::string &path);

/// The same for a file's content.
Literal parseNpy(const Bytes &file);

} // namespace gradfuse
