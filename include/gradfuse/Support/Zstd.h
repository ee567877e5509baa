#pragma once

#include "gradfuse/Support/Bytes.h"

namespace gradfuse {

bool isZstd(std::string_view bytes);
std::string compressZstd(std::string_view content);

/// Refuses content of more than 1 GiB that is also more than 100 times its compressed size, before
/// any memory is spent on it.
Bytes decompressZstd(std::string_view compressed);

} // namespace gradfuse
