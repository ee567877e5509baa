#include "Common/Layers.h"

namespace gradfuse::importing {

Exprs dropOut(Expr x, double keep, std::int64_t sharedFrom) {
  if (!(keep >= 0 && keep <= 1))
    fail("the probability is {}, but must be from 0 to 1", keep);
  Builder &build = x.builder();
  if (keep == 0 || keep == 1)
    return {x * keep, build.splat(DType::Bool, x.shape(), keep)};
  const Operation dropout{Op::Dropout, {{attr::keepProb, keep}}};
  if (sharedFrom >= x.rank())
    return build.createAll(dropout, {x});
  Shape shape = x.shape();
  std::fill(shape.begin() + sharedFrom, shape.end(), 1);
  const Exprs factors = build.createAll(dropout, {build.splat(x.dtype(), shape, 1)});
  return {x * factors[0], broadcastTo(factors[1], x.shape())};
}

Expr embedWithPadding(Expr table, Expr indices, std::int64_t paddingRow) {
  const Expr rows = gather(table, indices, 0);
  const Expr isPadding = equal(indices, static_cast<double>(wrapIndex(paddingRow, table.dim(0))));
  return where(unsqueeze(isPadding, -1), unary(Op::StopGradient, rows), rows);
}

Expr sharedAmongHeads(Expr x, std::int64_t heads) {
  const std::int64_t own = x.dim(-3);
  if (own == heads)
    return x;
  if (own == 0 || heads % own != 0)
    fail("{} query heads cannot share {} heads of keys or values", heads, own);
  return repeatEach(x, x.rank() - 3, heads / own);
}

} // namespace gradfuse::importing
