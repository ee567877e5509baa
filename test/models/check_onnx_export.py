"""Write steps with --emit-onnx, run the files, and compare with PyTorch's and NumPy's results.

usage: check_onnx_export.py GRADFUSE GROUP...

Here gradfuse runs the files. scripts/checks/onnx_export.py runs the same groups in onnxruntime.
"""

import json
import math
import re
import sys
import tempfile
from pathlib import Path

import fixture_files
import tensors
from cases import call
from check_case import compare
from philox import dropout_mask, philox
from tensors import Tensor, require_near, under

DATA = Path(__file__).resolve().parents[2] / "testdata"
# For floats: the tolerance of one op, and of an op with its gradient.
TOLERANCES = {"F16": (0, 2e-3), "F32": (2e-6, 1e-5), "F64": (1e-14, 1e-14)}


class RoundTrip:
    def __init__(self, gradfuse, scratch):
        self.gradfuse, self.scratch, self.file = gradfuse, scratch, scratch / "step.onnx"

    def emit(self, model, *flags):
        """Takes a path or text IR. Later runs are of this step."""
        if isinstance(model, str):
            (self.scratch / "model.ir").write_text(model)
            model = self.scratch / "model.ir"
        quick = ["--target=cpu", "-O0", "--dump-ir=none", "--quiet"]
        out = ["-o", self.scratch / "out", f"--emit-onnx={self.file}"]
        call(self.gradfuse, "compile", model, *out, *quick, *flags)

    def first_weights(self):
        return tensors.load(self.scratch / "out" / "weights.safetensors")

    def run(self, inputs):
        given, results = self.scratch / "inputs", self.scratch / "results"
        tensors.save(given, inputs)
        call(self.gradfuse, "run", self.file, "--inputs", given, "--outputs", results, "--quiet")
        return tensors.load(results)


def listed(names):
    return ", ".join(f"%{name}" for name in names)


def require_close(name, actual, expected, tolerance, floor=1):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), f"{name}: {actual}"
    for a, e in zip(actual.values, expected.values, strict=True):
        is_near = math.isfinite(e) and abs(a - e) <= tolerance * (floor + abs(e))
        assert a == e or is_near or (math.isnan(a) and math.isnan(e)), f"{name}: {a} is not {e}"


def check_case(trip, case):
    flags = json.loads((case / "case.json").read_text())["flags"]
    trip.emit(case / "model.onnx", "--grad=all", *flags)
    actual = trip.run(tensors.load(case / "inputs.safetensors"))
    return compare(actual, tensors.load(case / "expected.safetensors"))


def train(trip, data, steps, state):
    """Each step gets its share of the rows, and the `.next` outputs of the step before."""
    count = next(iter(data.values())).shape[0] // steps
    for step in range(steps):
        results = trip.run(tensors.rows(data, step * count, count) | state)
        state = {n.removesuffix(".next"): x for n, x in results.items() if n.endswith(".next")}
    return state


def check_training(trip, run, flags):
    folder = DATA / "training"
    trip.emit(folder / "model.onnx", *flags.split())
    weights = trip.first_weights() | train(trip, tensors.load(folder / "data.safetensors"), 5, {})
    require_near(weights, under(f"{run}/", tensors.load(folder / "expected.safetensors")), 1e-4)


def check_fine_tuning(trip, name, run):
    folder = DATA / "fine_tuning"
    trip.emit(folder / run["model"], *run["flags"].split())
    data = fixture_files.fine_tuning_inputs(folder, run)
    head = fixture_files.fine_tuning_head(folder, run)
    weights = trip.first_weights() | train(trip, data, 9, head)
    expected = under(f"{name}/", tensors.load(folder / "expected.safetensors"))
    require_near(weights, {n: x for n, x in expected.items() if n not in ("loss", "logits")}, 1e-4)


def check_adapters(trip, model):
    case = model.name.split("-")[0]
    trip.emit(model, *fixture_files.LORA_TRAINING, *fixture_files.lora_flags(case))
    data, start, expected = (
        tensors.load(model.with_name(f"{case}.{kind}")) for kind in ("data", "start", "expected")
    )
    tolerance = fixture_files.lora_tolerance(case)
    require_near(train(trip, data, 4, start), {name: expected[name] for name in start}, tolerance)


def check_ops(trip, ops, tolerance=None):
    """Each op is text IR with `()` for the operands, then those, and its results. One graph holds
    them all."""
    inputs, expected, nodes = {}, {}, []
    for number, (op, operands, results) in enumerate(ops):
        prefix = f"{op.split('(')[0]}{number}"
        given = {f"{prefix}.x{index}": x for index, x in enumerate(operands)}
        wanted = {f"{prefix}.y{index}": y for index, y in enumerate(results)}
        nodes.append(f"{listed(wanted)} = {op.replace('()', f'({listed(given)})', 1)}")
        inputs |= given
        expected |= wanted
    parameters = ", ".join(f"%{name}: {x.dtype.lower()}{x.shape}" for name, x in inputs.items())
    body = "\n".join(nodes)
    trip.emit(f"graph @g({parameters}) {{ {body} return {listed(expected)} }}", "--grad=none")
    actual = trip.run(inputs)
    for name, want in expected.items():
        require_close(name, actual[name], want, tolerance or TOLERANCES.get(want.dtype, [0])[0])


def check_gradient(trip, text, stored, is_exact):
    trip.emit(text, "--grad=inputs")
    expected = {name: x for name, x in stored.items() if name == "y" or name.endswith(".grad")}
    inputs = {name: x for name, x in stored.items() if name not in expected}
    # The file has every tensor as floats.
    dtypes = {name: dtype.upper() for name, dtype in re.findall(r"%(\w+): (\w+)\[", text)}
    graph = (trip.scratch / "out" / "kernel_graph.ir").read_text()
    dtypes["y.sens"] = re.search(r"%y\.sens: (\w+)", graph)[1].upper()
    for name, x in inputs.items():
        values = x.values if dtypes[name].startswith("F") else [int(v) for v in x.values]
        inputs[name] = Tensor(dtypes[name], x.shape, values)
    actual = trip.run(inputs)
    for name, x in actual.items():
        want = Tensor(x.dtype, x.shape, expected[name].values)
        require_close(name, x, want, TOLERANCES[x.dtype][1], 0 if is_exact else 1)


def check_onnx_ops(trip, folder):
    trip.emit(folder / "model.onnx", "--grad=inputs")
    actual = trip.run(tensors.load(folder / "inputs.safetensors"))
    expected = tensors.load(folder / "expected.safetensors")
    if folder.parent.name == "onnx_layers":
        require_near(actual, expected, 1e-5)
        return
    for name, want in expected.items():
        require_close(name, actual[name], want, 1e-4 if want.dtype.startswith("F") else 0, 0.1)


def check_torch_ops(trip, model):
    inputs, expected = fixture_files.torch_ops(model)
    if any(name.endswith(".grad") for name in expected):
        trip.emit(model, "--grad=all")
    else:
        trip.emit(model, "--grad=none")
        inputs = {name: x for name, x in inputs.items() if not name.endswith(".sens")}
    results = trip.run(inputs)
    actual = trip.first_weights()
    actual |= {name.removesuffix(".next"): x for name, x in results.items()}
    require_near(actual, expected, 2e-4, 0.01)


def check_dropout(trip):
    assert philox([0, 0, 0, 0], 0) == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]
    step, seed, stream = 9, 2**40 + 5, 3
    mask = Tensor("BOOL", [7, 30], dropout_mask(210, 0.7, seed, step, stream))
    op = f"DropoutGenMask() {{shape = [7,30], keep_prob = 0.7, seed = {seed}, stream = {stream}}}"
    check_ops(trip, [(op, [Tensor("I64", [], [step])], [mask])])


def check_control_flow(trip):
    """Collatz steps. Arms and bodies return their parameters, and one value twice."""
    trip.emit(
        """graph @g(%n: i64[1]) {
      %zero = Constant(0) : i64[1]
      %last, %steps, %same = While(%n, %zero, %n) region(%m: i64[1], %s: i64[1], %k: i64[1]) {
        %one = Constant(1) : i64[]
        %more = Greater(%m, %one)
        return %more
      } region(%m: i64[1], %s: i64[1], %k: i64[1]) {
        %one = Constant(1) : i64[]
        %two = Constant(2) : i64[]
        %rest = FloorMod(%m, %two)
        %odd = Equal(%rest, %one)
        %a, %b = If(%odd, %m, %one, %two) region(%v: i64[1], %o: i64[], %t: i64[]) {
          %up = AddN(%v, %v, %v, %o)
          return %up, %o
        } region(%v: i64[1], %o: i64[], %t: i64[]) {
          %down = Div(%v, %t)
          return %down, %o
        }
        %count = Add(%s, %b)
        return %a, %count, %k
      }
      return %steps, %same, %same as "again"
    }""",
        "--grad=none",
    )
    for start, steps in ((27, 111), (1, 0)):
        actual = trip.run({"n": Tensor("I64", [1], [start])})
        assert [actual[n].values for n in ("steps", "same", "again")] == [[steps], [start], [start]]


def integer_ops():
    """Where runtimes stop, or go through float64. Python's integers give the results."""

    def quotient(a, b):
        return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1) if b else 0

    def power(a, b):
        return pow(a, abs(b), 2**64) if b >= 0 or abs(a) == 1 else 0

    rules = {
        "Div": quotient,
        "FloorDiv": lambda a, b: a // b if b else 0,
        "Mod": lambda a, b: a - quotient(a, b) * b if b else 0,
        "FloorMod": lambda a, b: a % b if b else 0,
        "Pow": power,
        "LeftShift": lambda a, b: a << b if 0 <= b < 64 else 0,
        "RightShift": lambda a, b: a >> (b if 0 <= b < 64 else 64),
        "Maximum": max,
        "Mul": lambda a, b: a * b,
    }
    for dtype in ("I8", "I32", "I64", "U32", "U64"):
        size = 2 ** int(dtype[1:])
        low = -size // 2 if dtype[0] == "I" else 0
        values = [(v - low) % size + low for v in (size // 2, size // 2 - 1, -7, -1, 0, 1, 3, 39)]
        operands = [Tensor(dtype, [8, 1], values), Tensor(dtype, [8], values)]
        for op, rule in rules.items():
            results = [(rule(a, b) - low) % size + low for a in values for b in values]
            yield f"{op}()", operands, [Tensor(dtype, [8, 8], results)]
        values = [values[1] - 1, *values[:4], 3]
        for op, rule in (("Sum", sum), ("Prod", math.prod), ("Max", max), ("Min", min)):
            result = [Tensor(dtype, [], [(rule(values) - low) % size + low])]
            yield f"Reduce{op}() {{axes = [0,1]}}", [Tensor(dtype, [2, 3], values)], result


def primitive_checks():
    path = DATA / "eval" / "ops.safetensors"
    stored, data = tensors.load(path), path.read_bytes()
    header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
    ops = []
    for number, op in sorted(header["__metadata__"].items()):
        sides = (under(f"{number}.{side}", stored) for side in ("in", "out"))
        ops.append((op, *([side[key] for key in sorted(side, key=int)] for side in sides)))
    yield f"{len(ops)} single ops", check_ops, ops

    def widened(side):
        return [Tensor(x.dtype.replace("F32", "F64"), x.shape, x.values) for x in side]

    # These have other formulas in float64. Their expected values were rounded to float32.
    windows = [(op, *map(widened, sides)) for op, *sides in ops if re.search("Conv|Pool", op)]
    yield "windows in float64", check_ops, windows, TOLERANCES["F32"][0]
    yield "dropout", check_dropout
    yield "control flow", check_control_flow
    yield "integers", check_ops, list(integer_ops())


def gradient_checks():
    stored = tensors.load(DATA / "autodiff" / "ops.safetensors")
    text = (DATA / "autodiff" / "ops.ir").read_text()
    for graph, name in re.findall(r"^(graph @(\w+).*?^})", text, re.MULTILINE | re.DOTALL):
        yield name, check_gradient, graph, under(f"{name}/", stored), name.startswith("exact")


def file_checks(check, pattern):
    return lambda: ((path.name, check, path) for path in sorted(DATA.glob(pattern)))


def run_checks(check, folder):
    runs = json.loads((DATA / folder / "runs.json").read_text())
    return lambda: ((name, check, name, run) for name, run in runs.items())


# Each gives a name, a check and its arguments.
GROUPS = {
    "cases": file_checks(check_case, "cases/*"),
    "training": run_checks(check_training, "training"),
    "fine_tuning": run_checks(check_fine_tuning, "fine_tuning"),
    "adapters": file_checks(check_adapters, "lora/*-*"),
    "primitives": primitive_checks,
    "gradients": gradient_checks,
    "onnx": file_checks(check_onnx_ops, "onnx*/*"),
    "torch": file_checks(check_torch_ops, "torch/ops/*.pt2.zst"),
}


def check_groups(kind, gradfuse, groups):
    """Return the number of failures."""
    failures = 0
    with tempfile.TemporaryDirectory() as scratch:
        trip = kind(gradfuse, Path(scratch))
        for group in groups:
            checks, before = list(GROUPS[group]()), failures
            assert checks, f"the group {group} found no files"
            for name, check, *arguments in checks:
                try:
                    if (error := check(trip, *arguments)) is not None:
                        print(f"{name}: the largest error is {error:.2g}")
                except Exception as failure:
                    failures += 1
                    print(f"FAILED {name}: {failure!r}", flush=True)
            print(f"{group}: {len(checks) - failures + before} of {len(checks)} pass", flush=True)
    return failures


if __name__ == "__main__":
    sys.exit(check_groups(RoundTrip, sys.argv[1], sys.argv[2:]) > 0)
