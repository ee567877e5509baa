// Binds the open dims of a program's inputs.
#pragma once

#include "Common/Inputs.h"
#include "Torch/Symbols.h"

namespace gradfuse::torch {

/// A dim that is a function of a symbol has that symbol's name, unless `symbols` gives its size.
ModelInput declaredInput(const FxGraph &graph, std::string_view name, const Symbols &symbols = {});
std::vector<ModelInput> declaredInputs(const Program &program, const Symbols &symbols = {});

/// Sets the symbols, and refuses sizes that the program was not exported for.
std::vector<BoundInput> bindDims(const Program &program, const ImportOptions &options,
                                 Symbols &symbols, const Diagnostics &diagnostics);

} // namespace gradfuse::torch
