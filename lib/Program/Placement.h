#pragma once

#include "gradfuse/Program/Program.h"
#include "gradfuse/Target/DeviceFacts.h"

namespace gradfuse {

/// Gives each temp its offset in the arena, and returns the peak of live bytes. The operands of an
/// AllReduce lie side by side, in their order.
std::int64_t placeTemps(EntryPoint &entry, const DeviceFacts &facts);

} // namespace gradfuse
