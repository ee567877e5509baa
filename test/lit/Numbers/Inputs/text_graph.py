"""Builds a graph in text IR, compiles it and runs it."""

import json
import math
from pathlib import Path

import tensors
from running import gradfuse

TARGETS = [["--target=cpu"], ["--target=gpu"], ["--target=ascend", "--precision=fp32"]]


class Graph:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(exist_ok=True)
        self.parameters, self.lines, self.outputs, self.inputs = [], [], [], {}

    def give(self, name, shape, values, dtype="F32"):
        self.inputs[name] = tensors.Tensor(dtype, list(shape), list(values))

    def input(self, name, shape, values=None, dtype="f32"):
        self.parameters.append(f"%{name}: {dtype}{list(shape)}")
        if values is not None:
            self.give(name, shape, values, dtype.upper())
        return name

    def stored(self, name, declaration):
        self.parameters.append(f"%{name}: {declaration}")
        return name

    def constant(self, value, shape=(), dtype="f32"):
        name = f"n{len(self.lines)}"
        self.lines.append(f"%{name} = Constant({json.dumps(value)}) : {dtype}{list(shape)}")
        return name

    def op(self, op, *operands, results=1, **attrs):
        """An operand that is a number becomes a constant. Returns the first result."""
        listed = ", ".join("%" + (x if isinstance(x, str) else self.constant(x)) for x in operands)
        settings = ", ".join(f"{key} = {str(value).lower()}" for key, value in attrs.items())
        name = f"n{len(self.lines)}"
        names = ", ".join(f"%{name}{'_' * index}" for index in range(results))
        self.lines.append(f"{names} = {op}({listed})" + (f" {{{settings}}}" if attrs else ""))
        return name

    def output(self, value, name):
        self.outputs.append(f'%{value} as "{name}"')

    def compile(self, *flags):
        """Returns the report."""
        model, out = self.folder / "model.ir", self.folder / "out"
        lines = [f"graph @g({', '.join(self.parameters)}) {{", *self.lines]
        model.write_text("\n".join([*lines, f"return {', '.join(self.outputs)}", "}"]))
        gradfuse("compile", model, "-o", out, *flags)
        return json.loads((out / "report.json").read_text())

    def run(self, *flags):
        """Returns the values of the outputs and of the weights afterwards."""
        given, taken, kept = (self.folder / name for name in ("given", "taken", "kept"))
        tensors.save(given, self.inputs)
        files = ["--inputs", given, "--outputs", taken, "--save-weights", kept]
        gradfuse("run", self.folder / "out", "--engine=reference", *files, *flags)
        return {name: t.values for name, t in (tensors.load(kept) | tensors.load(taken)).items()}


def expect(results, expected, relative=1e-5, absolute=1e-6):
    for name, values in expected.items():
        for got, want in zip(results[name], values, strict=True):
            close = math.isclose(got, want, rel_tol=relative, abs_tol=absolute)
            assert close, f"{name} is {results[name]}, not {values}"
