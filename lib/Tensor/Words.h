#pragma once

#include "gradfuse/IR/DType.h"

namespace gradfuse {

/// Calls `work` with a zero of the unsigned type as wide as `dtype`, for code that only moves bits.
template <class Work> void withWordType(DType dtype, Work &&work) {
  switch (byteWidth(dtype)) {
  case 1:
    return work(std::uint8_t{});
  case 2:
    return work(std::uint16_t{});
  case 4:
    return work(std::uint32_t{});
  default:
    return work(std::uint64_t{});
  }
}

} // namespace gradfuse
