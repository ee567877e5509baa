// Functions whose plain formula loses its digits, or fails at zero or at infinity.
#pragma once

#include "Common/Building.h"

namespace gradfuse::importing {

/// erfc.
Expr complementOfErf(Expr x);
/// log(exp(a) + exp(b)).
Expr logAddExp(Expr a, Expr b);

/// log(sum(exp(x))).
Expr logSumExp(Expr x, IntsRef axes, bool keepDims);

/// x * log(y), which is zero where x is, unless y is NaN. `logarithm` is Log or Log1p.
Expr timesLog(Op logarithm, Expr x, Expr y);

/// sin(pi x) / (pi x), which is 1 at zero.
Expr sinc(Expr x);

/// NumPy's isclose.
Expr isClose(Expr a, Expr b, double relative, double absolute, bool nanEqualsNan);

/// The largest finite number of a float type.
double largestFinite(DType dtype);

/// Puts those numbers in the places of NaN and of the two infinities.
Expr replaceNonFinite(Expr x, double forNan, double forPositive, double forNegative);

} // namespace gradfuse::importing
