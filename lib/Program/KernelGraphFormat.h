// What the writer and the reader of kernel_graph.json must agree on.
#pragma once

#include <array>
#include <string_view>

namespace gradfuse {

inline constexpr std::string_view kernelGraphTag = "gradfuse-kernel-graph";
inline constexpr std::string_view nativeOpName = "Native";
/// The names of the roles, in the order of TensorRole.
inline constexpr std::array<std::string_view, 6> tensorRoleNames{"input",    "weight", "state",
                                                                 "constant", "temp",   "output"};

} // namespace gradfuse
