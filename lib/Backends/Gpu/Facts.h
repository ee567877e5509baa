#pragma once

#include "gradfuse/Target/DeviceFacts.h"

namespace gradfuse::cuda {

/// An H100, whose kernels are launched from a CUDA graph.
inline constexpr DeviceFacts nativeFacts{.alignment = 256,
                                         .launchSeconds = 2e-6,
                                         .bytesPerSecond = 3e12,
                                         .flopsPerSecond = 4e14,
                                         .onChipBytes = 228 * kibibyte,
                                         .cores = 132};

/// The tensor cores are fast only on rows that are multiples of so many 16-bit floats.
inline constexpr std::int64_t alignedElements = 8;

} // namespace gradfuse::cuda
