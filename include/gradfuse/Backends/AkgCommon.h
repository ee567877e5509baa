// What the rules for AKG's three processes have in common.
#pragma once

#include "gradfuse/Target/FusionRules.h"

namespace gradfuse::target {

/// What every process has against the kernel.
Objection commonObjectionTo(const KernelTraits &kernel);

/// Builds Expm1 or Erf from arithmetic, Exp and Select, as exactly as float32 allows. Returns
/// nothing for another op or a wider type.
Expr expandSpecialFunction(const Operation &operation, llvm::ArrayRef<Expr> operands);

} // namespace gradfuse::target
