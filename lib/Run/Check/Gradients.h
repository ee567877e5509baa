#pragma once

#include "Executable.h"
#include "gradfuse/Driver/Options.h"
#include "gradfuse/IR/Graph.h"
#include "gradfuse/Support/Diagnostics.h"

#include <cstdint>

namespace gradfuse {

/// --check-gradients: compares the gradients that the bprop stage takes of `model` under `options`
/// with finite differences, at the values of the ports of `subject`. Returns how many nodes agree,
/// or throws a mismatch that names the first one that does not.
std::int64_t checkGradients(Graph model, CompileOptions options, const Executable &subject,
                            const Diagnostics &diagnostics);

} // namespace gradfuse
