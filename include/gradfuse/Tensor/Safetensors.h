#pragma once

#include "gradfuse/IR/Literal.h"
#include "gradfuse/Support/File.h"

#include <map>

namespace gradfuse {

using LiteralMap = std::map<std::string, Literal, std::less<>>;
/// The free-form strings of a file's header.
using Metadata = std::map<std::string, std::string>;

/// The tensors point into the mapped file. Errors name the file.
LiteralMap readSafetensors(const std::string &path, Metadata *metadata = nullptr);
/// The same for a file's content.
LiteralMap parseSafetensors(const Bytes &file, Metadata *metadata = nullptr);

/// One streaming write, straight from the literals' bytes; splats are written out in full. An
/// earlier file stays whole if this fails.
void writeSafetensors(const std::string &path, const LiteralMap &tensors,
                      const Metadata &metadata = {}, Durability durability = Durability::Synced);

} // namespace gradfuse
