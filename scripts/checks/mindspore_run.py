#!/usr/bin/env python3
"""Runs a folder that was compiled with --codegen=akg, with none of gradfuse's own code.

    gradfuse compile model.onnx -o out --target=cpu --codegen=akg --loss=mse --optimizer=adam
    mindspore_run.py out --inputs data.safetensors --steps 5 --save-weights trained.safetensors

MindSpore's CPU operators take each `call`, and AKG builds each fused kernel of a `cpu` folder.
Those of other targets are read by akg_eval.py. Every tensor lies in its device format, and every
temp at its planned offset. An input with more rows than one batch gives each step the next batch.

Needs the same set-up as akg_build.py, with Python 3.11.
"""

import argparse
import functools
import json
import os
from pathlib import Path
from typing import Any

import akg_build
import akg_eval
import ascend_operators
import numpy as np
from akg_eval import Array, Json
from folder_memory import Memory
from safetensors.numpy import load_file, save_file

os.environ.setdefault("GLOG_v", "3")
import mindspore
from mindspore.ops import operations
from mindspore.ops.operations import _grad_ops, math_ops, nn_ops

# How many of its first inputs each of these operators overwrites.
OVERWRITTEN = {"Assign": 1, "ApplyGradientDescent": 1, "ApplyMomentum": 2, "Adam": 3}


class NoCall(Exception):
    """The launch has no operator in MindSpore."""


def setting(value: Any) -> Any:
    """An attribute, or an input that is no tensor of the folder."""
    if isinstance(value, list):
        return tuple(map(setting, value))
    if not isinstance(value, dict):
        return value
    if "dtype" not in value:
        return setting(value["value"])
    if "value" in value:
        return np.array(value["value"], value["dtype"])
    return mindspore.pytype_to_dtype(np.dtype(value["dtype"]).type)


def to_mindspore(x: Any) -> Any:
    if isinstance(x, list):
        return tuple(map(to_mindspore, x))
    return mindspore.Tensor(np.array(x, order="C")) if isinstance(x, np.ndarray) else x


def run_on_cpu(op: str, inputs: list[Any], attrs: Json) -> list[Array]:
    modules = (operations, _grad_ops, nn_ops, math_ops)
    operator = next(getattr(module, op) for module in modules if hasattr(module, op))(**attrs)
    arguments = [to_mindspore(x) for x in inputs]
    written = [mindspore.Parameter(x) for x in arguments[: OVERWRITTEN.get(op, 0)]]
    results = operator(*written, *arguments[len(written) :])
    results = list(results) if isinstance(results, tuple | list) else [results]
    values = [x.asnumpy() for x in results]  # This waits for the kernel.
    return [x.asnumpy() for x in written] or values


@functools.cache
def akg_for_cpu() -> Any:
    return akg_build.load_akg("cpu")


@functools.cache
def built_by_akg(text: str) -> Any:
    with akg_build.in_scratch_folder():
        return akg_for_cpu().composite.build(text)


class Step:
    def __init__(self, folder: Path, builds_kernels: bool = True) -> None:
        mindspore.set_device("CPU")
        self.folder, self.memory = folder, Memory(folder)
        self.target = self.memory.graph["target"]
        self.builds_kernels = builds_kernels and self.target == "cpu"

    def run(self, data: dict[str, Array], number: int = 0) -> dict[str, Array]:
        """Run the step of that number, and return its outputs."""
        for name in set(self.memory.names("input")) & set(data):
            x, shape = data[name], self.memory.tensors[name]["shape"]
            if shape and len(x) > shape[0]:
                x = x[number % (len(x) // shape[0]) * shape[0] :][: shape[0]]
            self.memory[name] = x
        self.launch_all(self.memory.graph["kernels"])
        return {out["name"]: self.memory[out["tensor"]] for out in self.memory.graph["outputs"]}

    def weights(self) -> dict[str, Array]:
        return {name: self.memory[name] for name in self.memory.names("weight")}

    def launch_all(self, kernels: list[Json]) -> None:
        for kernel in kernels:
            try:
                self.launch(kernel)
            except Exception as error:
                error.add_note(f"in {kernel['name']}: {kernel.get('call')}")
                raise

    def launch(self, kernel: Json) -> None:
        if "call" in kernel:
            self.call(kernel["call"], kernel["outputs"])
        elif "info" in kernel:
            self.fused(kernel)
        elif kernel["op"] == "If":
            branch = 0 if self.memory[kernel["inputs"][0]] else 1
            self.copy(self.block(kernel, branch, kernel["inputs"][1:]), kernel["outputs"])
        elif kernel["op"] == "While":
            state = kernel["block_inputs"][1]
            self.copy(kernel["inputs"], state)
            while self.memory[self.block(kernel, 0, state)[0]]:
                self.copy(self.block(kernel, 1, state), state)
            self.copy(state, kernel["outputs"])
        else:
            raise NoCall(f"{kernel['op']} has no call")

    def block(self, kernel: Json, index: int, operands: list[str]) -> list[str]:
        self.copy(operands, kernel["block_inputs"][index])
        self.launch_all(kernel["blocks"][index])
        return list(kernel["block_outputs"][index])

    def copy(self, sources: list[str], targets: list[str]) -> None:
        for name, x in zip(targets, [self.memory[name] for name in sources], strict=True):
            self.memory[name] = x

    def call(self, call: Json, outputs: list[str]) -> None:
        def read(entry: Any) -> Any:
            if isinstance(entry, list):
                return [self.memory[name] for name in entry]
            return self.memory[entry] if isinstance(entry, str) else setting(entry)

        inputs = [read(entry) for entry in call["inputs"]]
        attrs = {name: setting(value) for name, value in call["attrs"].items()}
        if self.target == "ascend":
            results = ascend_operators.run(call["op"], inputs, attrs, run_on_cpu)
        else:
            results = run_on_cpu(call["op"], inputs, attrs)
        for name, x in zip(outputs, results[: len(outputs)], strict=True):
            tensor = self.memory.tensors[name]
            # On Ascend, what the folder stores in float16 was computed in float32.
            fits = x.dtype == tensor["dtype"] or (self.target == "ascend" and x.dtype.kind == "f")
            if not fits or list(x.shape) != tensor["shape"]:
                raise ValueError(f"the operator gives {x.dtype}{list(x.shape)} for {tensor}")
            self.memory[name] = x

    def fused(self, kernel: Json) -> None:
        text = (self.folder / kernel["info"]).read_text()
        desc = json.loads(text)
        inputs = [group[0] for group in desc["input_desc"] or []]
        slots = list(zip(inputs, kernel["inputs"], strict=True))
        results = list(zip(desc["output_desc"], kernel["outputs"], strict=True))
        buffers = {
            slot["tensor_name"]: self.memory.buffer(name).reshape(slot["shape"])
            for slot, name in slots + results
        }
        given = {slot["tensor_name"]: buffers[slot["tensor_name"]] for slot in inputs}
        if self.builds_kernels:
            # AKG takes an argument for each fake output too, and leaves it alone.
            arrays = akg_build.run(akg_for_cpu(), built_by_akg(text), desc, list(buffers.values()))
            fakes = akg_eval.fake_outputs(desc)
            values = {name: x for name, x in zip(buffers, arrays, strict=True) if name not in fakes}
        else:
            values = akg_eval.evaluate(desc, {name: x.copy() for name, x in given.items()})
        for name, x in values.items():
            buffers[name][...] = x.reshape(buffers[name].shape)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--inputs", type=Path, required=True, help="a safetensors file")
    parser.add_argument("--steps", type=akg_build.positive, default=1)
    parser.add_argument("--outputs", type=Path, help="where the last step's outputs go")
    parser.add_argument("--save-weights", type=Path, help="where the weights go")
    options = parser.parse_args()
    step, data = Step(options.folder), load_file(options.inputs)
    for number in range(options.steps):
        outputs = step.run(data, number)
        if "loss" in outputs:
            print(f"step {number + 1}: loss {outputs['loss'].item():.6g}")
    if options.outputs:
        save_file(outputs, options.outputs)
    if options.save_weights:
        save_file(step.weights(), options.save_weights)


if __name__ == "__main__":
    main()
