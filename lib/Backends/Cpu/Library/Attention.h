#pragma once

#include "gradfuse/Loops/Library.h"

namespace gradfuse::codegen {

/// Cuts the queries into blocks for gf_attend, whose results are dense and float32. It declines
/// float64, and rows too long for a thread's memory.
loops::ArrayList attendInBlocks(loops::Arrays &arrays, const loops::Attention &attention);

} // namespace gradfuse::codegen
