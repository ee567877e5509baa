#pragma once

#include <set>
#include <string>

namespace gradfuse {

/// A rule in the syntax of Make, which Ninja reads too: `target` depends on `inputs`.
std::string depfileRule(const std::string &target, const std::set<std::string> &inputs);

} // namespace gradfuse
