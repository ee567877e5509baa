// The C for the counters of a nest and for its places in memory, which is CUDA too. The counter of
// loop 3 is `i3`, and value 5 is `v5`.
#pragma once

#include "gradfuse/Backends/Source/CodeText.h"
#include "gradfuse/Loops/Nest.h"

namespace gradfuse::codegen {

/// Takes `number` apart into the counters of those loops, of which the last steps by `unit`.
void declareCounters(const loops::Nest &nest, llvm::ArrayRef<std::size_t> loops,
                     std::string_view type, std::string_view number, std::int64_t unit,
                     CodeText &code);

std::string positionText(const loops::Access &access);
/// What a coordinate from data adds to a position. `value` is the C for that coordinate.
std::string indexText(const loops::Nest &nest, const loops::Index &index, std::string_view value);

} // namespace gradfuse::codegen
