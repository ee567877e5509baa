#!/usr/bin/env python3
"""Writes testdata/eval/formats.safetensors: the device buffer of each format, from NumPy alone.

Each tensor is named by its type in the text IR. Its logical elements are 1, 2, 3, ... in row-major
order, so padding is 0. The buffers come from padding, reshaping and transposing whole arrays,
which shares nothing with the compiler's offset arithmetic.

Also writes testdata/eval/npy: the variants of NumPy's own file format.
"""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import save_file

Array: TypeAlias = NDArray[np.int16]


def grow(x: Array, axis: int, multiple: int = 16) -> Array:
    widths = [(0, 0)] * x.ndim
    widths[axis] = (0, -x.shape[axis] % multiple)
    return np.pad(x, widths)


def blocks(x: Array, axis: int, width: int = 16) -> Array:
    """Splits an axis into (block, position in the block)."""
    x = grow(x, axis, width)
    return x.reshape(*x.shape[:axis], -1, width, *x.shape[axis + 1 :])


def nc1hwc0(x: Array, width: int = 16) -> Array:
    return blocks(x, 1, width).transpose(0, 1, 3, 4, 2)


def ndc1hwc0(x: Array) -> Array:
    return blocks(x, 1).transpose(0, 3, 1, 4, 5, 2)


def fractal_z_3d(x: Array) -> Array:
    tiles = blocks(blocks(x, 1), 0).transpose(4, 2, 5, 6, 0, 1, 3)
    return tiles.reshape(-1, *tiles.shape[-3:])


def frac_z(x: Array) -> Array:
    return fractal_z_3d(x[:, :, None])


def grouped_frac_z(x: Array, groups: int) -> Array:
    outputs, inputs = x.shape[0] // groups, x.shape[1]
    enlarge = math.lcm(math.lcm(inputs, 16) // inputs, math.lcm(outputs, 16) // outputs)
    enlarge = min(enlarge, groups)
    parts = grow(x.reshape(groups, outputs, *x.shape[1:]), 0, enlarge)
    tiles = []
    for members in parts.reshape(-1, enlarge, *parts.shape[1:]):
        diagonal = np.einsum("gk,goihw->gokihw", np.eye(enlarge, dtype=x.dtype), members)
        tiles.append(frac_z(diagonal.reshape(enlarge * outputs, enlarge * inputs, *x.shape[2:])))
    return np.concatenate(tiles)


def fractal_nz(x: Array) -> Array:
    return np.moveaxis(blocks(blocks(x, x.ndim - 1), x.ndim - 2), -2, -4)


def c1hwncoc0(x: Array) -> Array:
    return blocks(x, 1).transpose(1, 3, 4, 0, 2)[..., None] * np.eye(16, dtype=x.dtype)


def fractal_z_c04(x: Array) -> Array:
    return frac_z(grow(x, 1, 4).transpose(0, 2, 3, 1).reshape(len(x), -1, 1, 1))


def fractal_zn_lstm(x: Array) -> Array:
    hidden = len(x) // 4
    gates = np.concatenate([grow(gate, 0) for gate in np.split(x, 4)])
    return frac_z(np.concatenate([grow(part, 1) for part in np.split(gates, [-hidden], 1)], 1))


CASES: list[tuple[str, tuple[int, ...], Callable[[Array], Array]]] = [
    ("NHWC", (2, 3, 4, 5), lambda x: x.transpose(0, 2, 3, 1)),
    ("NHWC", (3, 4), lambda x: x.T[None, :, None]),
    ("HWCN", (2, 3, 4, 5), lambda x: x.transpose(2, 3, 1, 0)),
    ("NC1HWC0", (2, 19, 2, 3), nc1hwc0),
    ("NC1HWC0", (1, 32, 1, 2), nc1hwc0),
    ("NC1HWC0", (19,), lambda x: nc1hwc0(x[None, :, None, None])),
    ("NC1HWC0", (3, 5), lambda x: nc1hwc0(x[None, :, :, None])),
    ("NC1HWC0", (3, 5, 2), lambda x: nc1hwc0(x[None])),
    ("NC1HWC0", (), lambda x: x),
    ("NC1HWC0,reshape=NC", (3, 18), lambda x: nc1hwc0(x[:, :, None, None])),
    ("NC1HWC0,reshape=NC", (18,), lambda x: nc1hwc0(x[None, :, None, None])),
    ("NC1HWC0,reshape=NH", (3, 2), lambda x: nc1hwc0(x[:, None, :, None])),
    ("NC1HWC0,reshape=HNC", (2, 3, 4), lambda x: nc1hwc0(x.transpose(1, 2, 0)[..., None])),
    ("FracZ", (17, 18, 2, 3), frac_z),
    ("FracZ", (16, 32, 1, 1), frac_z),
    ("FracZ,reshape=CN", (5, 18), lambda x: frac_z(x.T[:, :, None, None])),
    ("FracZ,groups=16", (64, 4, 1, 2), partial(grouped_frac_z, groups=16)),
    ("FracZ,groups=3", (21, 6, 2, 1), partial(grouped_frac_z, groups=3)),
    ("FracZ,groups=5", (40, 24, 1, 1), partial(grouped_frac_z, groups=5)),
    ("FRACTAL_NZ", (17, 35), fractal_nz),
    ("FRACTAL_NZ", (32, 16), fractal_nz),
    ("FRACTAL_NZ", (2, 2, 3, 18), fractal_nz),
    ("FRACTAL_NZ", (32,), lambda x: x),
    ("C1HWNCoC0", (1, 18, 2, 2), c1hwncoc0),
    ("C1HWNCoC0", (2, 3, 1, 2), c1hwncoc0),
    ("NDC1HWC0", (2, 17, 2, 3, 2), ndc1hwc0),
    ("NDC1HWC0", (17, 2), lambda x: ndc1hwc0(x[None, :, :, None, None])),
    ("FRACTAL_Z_3D", (17, 18, 2, 1, 2), fractal_z_3d),
    ("NC1HWC0_C04", (2, 3, 2, 3), partial(nc1hwc0, width=4)),
    ("FRACTAL_Z_C04", (17, 3, 3, 3), fractal_z_c04),
    ("FRACTAL_ZN_LSTM", (68, 20, 1, 1), fractal_zn_lstm),
]


def save_npy_files(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    x = np.arange(24).reshape(2, 3, 4)
    np.save(folder / "float32.npy", x.astype(np.float32))
    np.save(folder / "big_endian.npy", x.astype(">i8"))
    np.save(folder / "column_major.npy", np.asfortranarray(x, np.float16))
    np.save(folder / "scalar.npy", np.array(True))
    np.save(folder / "empty.npy", np.zeros((3, 0)))
    with open(folder / "version3.npy", "wb") as file:
        np.lib.format.write_array(file, x.astype(np.uint8).ravel(), (3, 0))


def main() -> None:
    folder = Path(__file__).parents[1] / "testdata/eval"
    save_npy_files(folder / "npy")
    buffers = {}
    for layout, shape, convert in CASES:
        logical = np.arange(1, math.prod(shape) + 1, dtype=np.int16).reshape(shape)
        buffers[f"i16[{','.join(map(str, shape))}]{{{layout}}}"] = convert(logical).copy()
    save_file(buffers, folder / "formats.safetensors")


if __name__ == "__main__":
    main()
