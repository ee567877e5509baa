// Dropout, embeddings and shared heads, which several formats have.
#pragma once

#include "Common/Building.h"

namespace gradfuse::importing {

/// The result and the mask. One draw serves all the axes from `sharedFrom` on.
Exprs dropOut(Expr x, double keep, std::int64_t sharedFrom = maxRank);

/// Gather on axis 0, through which the row `paddingRow` gets no gradient.
Expr embedWithPadding(Expr table, Expr indices, std::int64_t paddingRow);

/// Repeats each head of keys or values, on axis -3, for the neighbouring query heads that share it.
Expr sharedAmongHeads(Expr x, std::int64_t heads);

} // namespace gradfuse::importing
