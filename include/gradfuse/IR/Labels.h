#pragma once

#include <cstdint>

namespace gradfuse {

/// The class label of a row that losses and metrics skip. PyTorch and MindSpore use the same one.
inline constexpr std::int64_t ignoredLabel = -100;

} // namespace gradfuse
