"""The memory of an output folder, laid out as kernel_graph.json says, in NumPy alone."""

import json
import math
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
from akg_eval import Array, Json
from safetensors.numpy import load_file

sys.path.append(str(Path(__file__).parents[1] / "fixtures"))
import formats

# A NaN in every float type, so that reading what no launch has written shows.
UNWRITTEN = 0xFF
BLOCKERS: dict[str, Callable[[Array], Array]] = {
    "NHWC": lambda x: x.transpose(0, 2, 3, 1),
    "HWCN": lambda x: x.transpose(2, 3, 1, 0),
    "NC1HWC0": formats.nc1hwc0,
    "NDC1HWC0": formats.ndc1hwc0,
    "FracZ": formats.frac_z,
    "FRACTAL_Z_3D": formats.fractal_z_3d,
    "C1HWNCoC0": formats.c1hwncoc0,
}


def is_plain(tensor: Json) -> bool:
    lacks_blocks = len(tensor["shape"]) < (2 if tensor["format"] == "FRACTAL_NZ" else 1)
    return tensor["format"] == "DefaultFormat" or tensor.get("lowered", False) or lacks_blocks


def with_all_axes(x: Array, tensor: Json) -> Array:
    """Extend a tensor of low rank to NCHW or NCDHW, as docs/formats.md describes."""
    axes = "NCDHW" if tensor["format"] in ("NDC1HWC0", "FRACTAL_Z_3D") else "NCHW"
    own = (tensor.get("reshape_type") or "") if x.ndim < len(axes) else axes
    own = own if len(own) == x.ndim else axes[1 : 1 + x.ndim]
    own += "".join(axis for axis in axes if axis not in own)
    return x.reshape(x.shape + (1,) * (len(axes) - x.ndim)).transpose([own.index(a) for a in axes])


def to_device(x: Array, tensor: Json) -> Array:
    x = x.reshape(tensor["shape"])
    if is_plain(tensor):
        return x
    if tensor["format"] == "FRACTAL_NZ":
        return formats.fractal_nz(x)
    if tensor.get("groups", 1) > 1:
        return formats.grouped_frac_z(with_all_axes(x, tensor), tensor["groups"])
    return BLOCKERS[tensor["format"]](with_all_axes(x, tensor))


def from_device(buffer: Array, tensor: Json) -> Array:
    if is_plain(tensor):
        return buffer.reshape(tensor["shape"])
    count = math.prod(tensor["shape"])
    numbers = to_device(np.arange(1, count + 1), tensor).ravel()
    x = np.empty(count, buffer.dtype)
    x[numbers[numbers > 0] - 1] = buffer.ravel()[numbers > 0]
    return x.reshape(tensor["shape"])


class Memory:
    """Temps lie at their offsets in one arena. Views and ref pairs share their origin's bytes."""

    def __init__(self, folder: Path) -> None:
        self.graph = json.loads((folder / "kernel_graph.json").read_text())
        self.tensors = {tensor["name"]: tensor for tensor in self.graph["tensors"]}
        arena = np.full(self.graph["arena_bytes"], UNWRITTEN, np.uint8)
        origins = {pair["output"]: pair["origin"] for pair in self.graph["ref_pairs"]}
        self.bytes: dict[str, Array] = {}
        for name, tensor in self.tensors.items():
            size = tensor["bytes"]
            if shared := tensor.get("view_of", origins.get(name)):
                self.bytes[name] = self.bytes[shared][:size]
            elif "offset" in tensor:
                self.bytes[name] = arena[tensor["offset"] :][:size]
            else:
                self.bytes[name] = np.zeros(size, np.uint8)
            if "fill" in tensor:
                self[name] = np.full(tensor["shape"], np.array(tensor["fill"], tensor["dtype"]))
        for file in (folder / "weights.safetensors", folder / "constants.safetensors"):
            for name, x in (load_file(file) if file.exists() else {}).items():
                self[name] = x

    def buffer(self, name: str) -> Array:
        """The tensor's own memory, in its device shape."""
        tensor = self.tensors[name]
        return self.bytes[name].view(tensor["dtype"]).reshape(tensor["device_shape"])

    def __getitem__(self, name: str) -> Array:
        return from_device(self.buffer(name), self.tensors[name]).copy()

    def __setitem__(self, name: str, x: Array) -> None:
        buffer = self.buffer(name)
        buffer[...] = to_device(x.astype(buffer.dtype), self.tensors[name]).reshape(buffer.shape)

    def names(self, *roles: str) -> list[str]:
        return [name for name, tensor in self.tensors.items() if tensor["role"] in roles]
