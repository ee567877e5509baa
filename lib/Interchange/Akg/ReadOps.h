#pragma once

#include "Document.h"

#include "gradfuse/IR/Builder.h"

namespace gradfuse::akg {

/// Builds the IR for any op but Assign and InplaceAssign. `operands` have their declared types,
/// except that a [1] may have rank 0. So may the result.
Expr readOp(const OpDesc &op, llvm::ArrayRef<Expr> operands, const Type &declared);

/// The same elements under another shape and label.
Expr viewAs(Expr x, const Type &type);

} // namespace gradfuse::akg
