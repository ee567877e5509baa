// The arithmetic in which exporters write sizes, such as "past + 1" or "Max(1, 2*s0)".
#pragma once

#include <llvm/ADT/StringMap.h>

#include <optional>
#include <string>
#include <vector>

namespace gradfuse::importing {

/// Reads SymPy's and Python's spelling. A truth value is 0 or 1. Gives nothing for a formula with a
/// name that has no value, or that cannot be read.
std::optional<double> evaluateFormula(std::string_view formula,
                                      const llvm::StringMap<double> &values);

/// The names in a formula of Python's spelling, other than those of functions.
std::vector<std::string> variablesOf(std::string_view formula);

} // namespace gradfuse::importing
