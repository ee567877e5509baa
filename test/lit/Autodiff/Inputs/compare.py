"""Compare tensor files with PyTorch's values. All that the expected file has must be among them.

usage: compare.py EXPECTED ACTUAL...
"""

import sys

import tensors

actual = {}
for path in sys.argv[2:]:
    actual |= tensors.load(path)
for name, expected in tensors.load(sys.argv[1]).items():
    error = tensors.relative_error(actual[name], expected)
    assert error < 1e-5, f"{name} differs by {error:.2g}"
