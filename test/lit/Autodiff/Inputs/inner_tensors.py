"""Compares derivatives by the inner tensors of derivative-inner.ir with their closed forms.

usage: inner_tensors.py MODEL
"""

import math
import sys

import tensors
from running import gradfuse, run


def sigmoid(x):
    return 1 / (1 + math.exp(-x))


#: By NAME=Y,X, the derivative as a function of `doubled`.
FORMS = {
    "a=y,p": lambda d: 1 / sigmoid(d),
    "b=a,p": lambda d: -1 / sigmoid(d) ** 2,
    "c=y,folded": lambda d: 1 - sigmoid(d),
    "d=z,same": lambda d: d,
    "e=z,doubled": lambda d: 2 * d,
}

# Two rows raise the file's batch of 1.
for rows in (1, 2):
    xs = [index / 4 - 0.6 for index in range(4 * rows)]
    given = {"x": tensors.Tensor("F32", [rows, 4], xs), "n": tensors.Tensor("I64", [], [0])}
    flags = [f"--input-shape=x:{rows}x4", *(f"--derivative={form}" for form in FORMS)]
    gradfuse("compile", sys.argv[1], "-o", "step", "--target=gpu", "--grad=none", *flags)
    results = run("step", given)
    for form, formula in FORMS.items():
        for value, x in zip(results[form[0]], xs, strict=True):
            assert math.isclose(value, formula(2 * x), rel_tol=1e-5), (form, rows, x, value)
