#pragma once

#include "gradfuse/Target/DeviceFacts.h"

namespace gradfuse {

inline constexpr DeviceFacts cpuFacts{.alignment = 64,
                                      .launchSeconds = 2e-7,
                                      .bytesPerSecond = 4e10,
                                      .flopsPerSecond = 5e11,
                                      .onChipBytes = 512 * kibibyte,
                                      .cores = 8};

} // namespace gradfuse
