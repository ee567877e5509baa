#pragma once

#include "Common/Building.h"

namespace gradfuse::importing {

/// NumPy's einsum, of an equation such as "ij,jk->ik".
Expr einsum(std::string_view spelling, llvm::ArrayRef<Expr> operands);

} // namespace gradfuse::importing
