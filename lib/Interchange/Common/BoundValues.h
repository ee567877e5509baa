// --bind: inputs that become constants.
#pragma once

#include "gradfuse/Interchange/Import.h"

namespace gradfuse::importing {

/// The value as a tensor of that type. A lone number fills any shape. Refuses another shape, and a
/// number that would lose more than a float's rounding.
Literal fitBoundValue(const Literal &value, const Type &type);

/// Replaces each input of the graph that has one of the names by a constant.
void bindParameters(Graph &graph, const BoundValues &values);

/// Whether an input of this type is small enough to be a setting, which a user could bind.
bool isSettingSized(const Type &type);

/// A flag that binds the input. `example` fills it, by default with 1 or false.
std::string bindFlag(std::string_view name, const Type &type,
                     std::optional<double> example = std::nullopt);

/// Advice to add to an error, which offers these flags. Empty if there are none.
std::string adviseBinding(llvm::ArrayRef<std::string> flags);
/// The same with the flags that would make `value` a constant. Empty if the value depends on more
/// than a few settings among the inputs.
std::string adviseBinding(const Graph &graph, ValueId value);

} // namespace gradfuse::importing
