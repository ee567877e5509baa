"""Chooses inputs under which a miscompiled kernel shows, and compares its results with NumPy's.

A NaN on both sides proves nothing, and neither does a comparison that always goes one way. So
inputs take both signs where the kernel's domain allows, and those that are compared have ties.
"""

import copy
import math
from collections.abc import Iterator

import akg_eval
import numpy as np
from akg_eval import Array, Json
from akg_limits import operands

Tensors = dict[str, Array]

SIGNED, FRACTIONS = (-0.9, 0.9), (0.2, 0.9)
RANGES = (SIGNED, FRACTIONS, (1.1, 2.0), (0.01, 0.05), (20.0, 40.0))
RANGE_TRIALS = 30
# The operand of each of these primitives that must be positive, or at least not zero.
RESTRICTED_OPERAND = {
    **dict.fromkeys(("Log", "Sqrt", "Rsqrt", "Reciprocal", "Pow", "Acosh"), 0),
    **dict.fromkeys(("RealDiv", "Div", "FloorDiv", "Mod", "FloorMod"), 1),
}
KEEPS_VALUES = {"Reshape", "BroadcastTo", "Transpose", "Cast", "Abs", "Neg", "ReduceMax"}
SUMS = {"ReduceSum", "ReduceProd", "MatMul", "BatchMatMul", "Conv2D", "CumSum"}
# AKG's vector code for these is off by up to 4e-4, also in a kernel that holds nothing else.
APPROXIMATED_ON_CPU = {"Exp", "Tanh"}


def sources(kernel: Json, names: set[str], through: set[str] | None = None) -> set[str]:
    """The named tensors and all they are computed from, by any primitive or only by `through`."""
    found = set(names)
    for op in reversed(kernel["op_desc"]):
        if op["output_desc"][0]["tensor_name"] in found and (not through or op["name"] in through):
            found |= {desc["tensor_name"] for desc in operands(op)}
    return found


def restricted_tensors(kernel: Json) -> set[str]:
    ops = [op for op in kernel["op_desc"] if op["name"] in RESTRICTED_OPERAND]
    names = {operands(op)[RESTRICTED_OPERAND[op["name"]]]["tensor_name"] for op in ops}
    return sources(kernel, names)


def compared_tensors(kernel: Json) -> set[str]:
    ops = [op for op in kernel["op_desc"] if op["name"] in akg_eval.PREDICATES]
    return sources(kernel, {d["tensor_name"] for op in ops for d in operands(op)}, KEEPS_VALUES)


def undefined_share(results: Tensors) -> float:
    """The share of elements that are NaN or infinite, in the tensor that has the most."""
    return max((float(np.mean(~np.isfinite(x))) for x in results.values()), default=0)


def choose(kernel: Json) -> tuple[Tensors, Tensors]:
    """Return inputs, and the results that NumPy computes from them."""
    rng = np.random.default_rng(0)
    plain = akg_eval.random_inputs(kernel)
    restricted, compared = restricted_tensors(kernel), compared_tensors(kernel)
    has_indices = any(op["name"] in akg_eval.INDEXING for op in kernel["op_desc"])

    def draw(name: str, low: float, high: float) -> Array:
        x = plain[name]
        if x.dtype.kind == "b":
            return rng.random(x.shape) < 0.5
        if x.dtype.kind != "f":
            least = 1 if low > 0 else 0 if x.dtype.kind == "u" else -3
            return x if has_indices else rng.integers(least, 6, x.shape).astype(x.dtype)
        if not x.any():  # An atomic reduction accumulates here.
            return x
        values = low + (high - low) * rng.random(x.shape, np.float32)
        return (np.round(values * 8) / 8 if name in compared else values).astype(x.dtype)

    inputs = {name: draw(name, *(FRACTIONS if name in restricted else SIGNED)) for name in plain}
    results = akg_eval.evaluate_as_written(kernel, inputs)
    for _ in range(RANGE_TRIALS):
        if not (share := undefined_share(results)):
            break
        names = [name for name in inputs if rng.random() < 0.4]
        trial = inputs | {name: draw(name, *RANGES[rng.integers(len(RANGES))]) for name in names}
        if undefined_share(trial_results := akg_eval.evaluate_as_written(kernel, trial)) < share:
            inputs, results = trial, trial_results
    return inputs, results


def tolerance(kernel: Json) -> float:
    """Tight enough to see a wrong term in a weight's update, which a learning rate makes small."""
    descs = [d for op in kernel["op_desc"] for d in operands(op) + op["output_desc"]]
    if any(desc["data_type"] == "float16" for desc in descs):
        return 1e-2
    inexact = SUMS | APPROXIMATED_ON_CPU if kernel["process"] == "cpu" else SUMS
    return 1e-3 if any(op["name"] in inexact for op in kernel["op_desc"]) else 1e-5


def nudged(kernel: Json, sign: int) -> Json:
    """Move each constant base of a Pow by a rounding error: Adam subtracts such a power from 1."""
    kernel = copy.deepcopy(kernel)
    for base in (operands(op)[0] for op in kernel["op_desc"] if op["name"] == "Pow"):
        if "value" in base:
            base["value"] *= 1 + sign * 2**-22
    return kernel


def rounding_noise(kernel: Json, inputs: Tensors, results: Tensors) -> Tensors:
    """How far each result moves when the inputs move by a rounding error.

    That is far where terms cancel, or where a computed value lies at a comparison's threshold.
    """
    rng, compared = np.random.default_rng(1), compared_tensors(kernel)
    noise = {name: np.zeros(x.size) for name, x in results.items()}
    for _ in range(4):
        steps = {
            name: np.spacing(x) * rng.integers(-2, 3, x.shape).astype(x.dtype)
            for name, x in inputs.items()
            if x.dtype.kind == "f" and name not in compared
        }
        for sign in (1, -1):
            moved = inputs | {name: inputs[name] + sign * step for name, step in steps.items()}
            for name, x in akg_eval.evaluate_as_written(nudged(kernel, sign), moved).items():
                noise[name] = np.fmax(noise[name], np.abs(flat(x) - flat(results[name])))
    return noise


def flat(x: Array) -> Array:
    return x.astype(np.float64).ravel()


def differences(kernel: Json, inputs: Tensors, results: Tensors, actual: Tensors) -> Iterator[str]:
    """Describe each tensor of `actual` that is neither its result nor an untouched input."""
    relative, noise = tolerance(kernel), None
    for name, expected in (inputs | results).items():
        if name not in actual or np.array_equal(actual[name].ravel(), expected.ravel()):
            continue
        got, want = flat(actual[name]), flat(expected)
        bad = got != want
        if name in results:
            if expected.dtype.kind == "f":
                # The largest value would be no scale where a mask has written -1e9.
                sizes = np.abs(want[:: math.ceil(want.size / 4099)])
                sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
                floor = relative * (np.quantile(sizes, 0.25) if sizes.size else 0.1)
                bad = ~np.isclose(got, want, rtol=relative, atol=floor, equal_nan=True)
            if bad.any():
                noise = noise or rounding_noise(kernel, inputs, results)
                bad &= ~(np.abs(got - want) <= 2 * noise[name])
        if bad.any():
            first = f"{got[bad][0]:.7g} for {want[bad][0]:.7g}"
            yield f"{name}: {bad.sum()} of {bad.size} differ, first {first}"
