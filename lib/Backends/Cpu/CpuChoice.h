#pragma once

#include <array>
#include <string_view>

namespace gradfuse::codegen {

struct CpuChoice {
  std::string_view name;
  /// The floats in a vector. Zero leaves that to the C compiler's target.
  int lanes;
};

/// In the order of CpuKind.
inline constexpr auto cpuChoices =
    std::to_array<CpuChoice>({{"", 0}, {"generic", 4}, {"avx2", 8}, {"avx512", 16}, {"neon", 4}});

} // namespace gradfuse::codegen
