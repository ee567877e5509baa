#pragma once

#include "gradfuse/IR/Builder.h"

namespace gradfuse {

/// Spells out the gradients of Attention's queries, keys, values and scores, from the operands of
/// AttentionGrad.
Exprs attentionGradients(const Attrs &attrs, llvm::ArrayRef<Expr> operands);

} // namespace gradfuse
