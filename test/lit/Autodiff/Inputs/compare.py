"""Compare tensor files with PyTorch's values. All that the expected file has must be among them.

usage: compare.py EXPECTED ACTUAL...
"""

import sys

import tensors

actual = {}
for path in sys.argv[2:]:
    actual |= tensors.load(path)
tensors.require_within(1e-5, actual, tensors.load(sys.argv[1]), sys.argv[1])
