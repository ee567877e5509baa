// The numbers that memory planning and fusion need to know of a device.
#pragma once

#include "gradfuse/IR/Type.h"

namespace gradfuse {

inline constexpr std::int64_t kibibyte = 1024;

struct DeviceFacts {
  /// A buffer takes its size plus `spareBytes`, rounded up to `alignment`.
  std::int64_t alignment;
  std::int64_t spareBytes = 0;

  // Nominal figures, which steer fusion and recomputation. They are no measurements of a device.
  double launchSeconds;
  double bytesPerSecond;
  /// Of matrix products and convolutions.
  double flopsPerSecond;
  /// What one core can keep while it works on a row.
  std::int64_t onChipBytes;
  std::int64_t cores;

  /// The room that a buffer takes in the arena; none if it is empty.
  std::int64_t allocationBytes(std::int64_t bytes) const {
    return bytes == 0 ? 0 : ceilDiv(bytes + spareBytes, alignment) * alignment;
  }
};

} // namespace gradfuse
