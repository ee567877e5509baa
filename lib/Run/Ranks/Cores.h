#pragma once

#include "Ranks/Ranks.h"

namespace gradfuse {

/// The threads of a rank: `chosen`, or else its part of the cores that it shares with other ranks.
/// Zero leaves their number to OpenMP. All ranks must call this.
unsigned threadsOfRank(unsigned chosen, const Ranks &ranks, const Diagnostics &diagnostics);

} // namespace gradfuse
