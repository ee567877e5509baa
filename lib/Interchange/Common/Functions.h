// Functions whose plain formula loses its digits or fails at infinity.
#pragma once

#include "Common/Building.h"

namespace gradfuse::importing {

/// erfc.
Expr complementOfErf(Expr x);
/// log(exp(a) + exp(b)).
Expr logAddExp(Expr a, Expr b);

} // namespace gradfuse::importing
