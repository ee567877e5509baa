// Gradients that follow from a forward op, by the rules of the bprop stage.
#pragma once

#include "MindIR/Call.h"

namespace gradfuse::mindir {

/// Builds the forward op in `inner`, from stand-ins for the variables.
using Forward = llvm::function_ref<Value(Block &inner, llvm::ArrayRef<Expr> variables)>;

/// The gradient of each variable, given those of the first results. The forward op is computed
/// again, and simplification merges that with the model's own.
Exprs derive(Block &block, llvm::ArrayRef<Expr> variables, llvm::ArrayRef<Expr> incoming,
             Forward forward);

/// The same for a MindSpore op with the call's attributes, whose first `count` arguments are the
/// variables. One gradient is no tuple.
Value deriveOp(const Call &call, std::string_view op, std::vector<Value> arguments,
               std::size_t count, llvm::ArrayRef<Expr> incoming);

} // namespace gradfuse::mindir
