"""usage: compare.py ACTUAL EXPECTED       Compares each element, to the precision of float32."""

import math
import sys

import tensors

actual, expected = map(tensors.load, sys.argv[1:])
wrong = []
for name, want in expected.items():
    got = actual[name]
    same_type = (got.dtype, got.shape) == (want.dtype, want.shape)
    pairs = zip(got.values, want.values, strict=True)
    if not (same_type and all(math.isclose(*p, rel_tol=1e-4, abs_tol=1e-5) for p in pairs)):
        wrong.append(f"{name} is {got}\n  expected {want}")
sys.exit("\n".join(wrong) or not expected)
