// Says what a launch is for, in the words of the model and not of its primitives.
#pragma once

#include "Compilation.h"

#include <array>

namespace gradfuse::inspect {

enum class Phase : std::uint8_t { Forward, Backward, Update };
inline constexpr std::array<std::string_view, 3> phaseNames{"forward", "backward", "update"};

/// The phase of each step. A product that updates a weight with the gradient that it computes
/// counts as backward.
std::vector<Phase> phasesOf(const Compilation &compiled);

/// For example "Matrix product, GELU backward" or "AdamW update of fc.weight".
std::string purposeOf(const Compilation &compiled, const KernelEntry &kernel);

} // namespace gradfuse::inspect
