"""Runs the CUDA source that AKG generates for a kernel on the host, with no GPU.

Needs g++ 12 or later on x86-64, and MindSpore's wheel for the headers of AKG's reduce library.
cuda_on_host.cpp runs the threads and says which faults it finds. Tensor cores are not modelled.
"""

import ctypes
import fcntl
import hashlib
import importlib.util
import json
import math
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

HEADER = Path(__file__).resolve().with_suffix(".h")
RUNTIME = HEADER.with_suffix(".cpp")
CACHE = HEADER.parents[2] / "build-cuda-on-host"
COMMON_FLAGS = ["-std=c++17", "-fPIC", "-mf16c", "-w"]
KERNEL_FLAGS = [
    "-O1",
    "-fno-strict-aliasing",
    "-fno-exceptions",
    "-fsanitize=thread,bounds",  # `bounds` is for a thread's own arrays.
    "-fsanitize-undefined-trap-on-error",
    "--param=tsan-instrument-func-entry-exit=0",
]

SIGNATURE = re.compile(r"__global__ void (\w+)\((.*?)\) \{")
SHARED_ARRAY = re.compile(r"__shared__ (?:__align__\(\d+\) )?([\w ]+) (\w+)\[(\d+)\];")
HALF4_LOAD = re.compile(r'asm \("ld\.global\.nc\.b64.*')
TYPE_BYTES = {"bool": 1, "char": 1, "short": 2, "half": 2, "int": 4, "uint": 4, "float": 4}
TYPE_BYTES |= {"long": 8, "int64": 8, "int64_t": 8, "double": 8}

MAX_GRID = (2**31 - 1, 65535, 65535)
MAX_BLOCK = (1024, 1024, 64)
MAX_THREADS = 1024
MAX_SHARED_BYTES = 48 * 1024


class KernelError(Exception):
    """The kernel does not compile, exceeds a limit of CUDA, or misuses memory."""


class Dim3(ctypes.Structure):
    _fields_ = [(axis, ctypes.c_uint) for axis in "xyz"]


class Buffer(ctypes.Structure):
    _fields_ = [
        ("name", ctypes.c_char_p),
        ("data", ctypes.c_void_p),
        ("bytes", ctypes.c_size_t),
        ("element_bytes", ctypes.c_size_t),
    ]


def compile_cpp(*arguments: str | Path) -> None:
    result = subprocess.run(["g++", *COMMON_FLAGS, *arguments], capture_output=True, text=True)
    if result.returncode:
        raise KernelError(result.stderr)


def build_support() -> tuple[Path, list[str]]:
    """Build the runtime and a precompiled header once. Return the runtime and a kernel's flags."""
    wheel = importlib.util.find_spec("mindspore")
    assert wheel and wheel.origin, "MindSpore's wheel is not installed"
    akg_headers = Path(wheel.origin).parent / "_akg/akg/include"
    key = repr((HEADER.read_text(), RUNTIME.read_text(), COMMON_FLAGS, KERNEL_FLAGS, akg_headers))
    folder = CACHE / hashlib.sha256(key.encode()).hexdigest()[:16]
    folder.mkdir(parents=True, exist_ok=True)
    runtime, prelude = folder / "runtime.so", folder / "prelude.h"
    flags = [*KERNEL_FLAGS, f"-I{folder}", f"-I{akg_headers}"]
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not runtime.exists():
            # AKG includes both, and needs nothing from them that cuda_on_host.h lacks.
            (folder / "cuda_fp16.h").touch()
            (folder / "iostream").touch()
            prelude.write_text(f'{HEADER.read_text()}\n#include "akg_reduce/reduce.cuh"\n')
            compile_cpp(*flags, "-xc++-header", prelude, "-o", f"{prelude}.gch")
            compile_cpp("-O2", "-shared", "-Wl,-Bsymbolic-functions", RUNTIME, "-o", runtime)
    return runtime, [*flags, "-include", str(prelude)]


def launch_dims(kernel_json: dict[str, Any]) -> tuple[Dim3, Dim3]:
    """The grid and the block, from the file that AKG's build leaves for MindSpore's launcher."""
    meta = json.loads(Path("akg_kernel_meta", f"{kernel_json['op']}.json").read_text())
    grid, block = ([meta[f"{name}.{axis}"] for axis in "xyz"] for name in ("blockIdx", "threadIdx"))
    dims = zip(grid + block, MAX_GRID + MAX_BLOCK, strict=True)
    if math.prod(block) > MAX_THREADS or not all(0 < n <= limit for n, limit in dims):
        raise KernelError(f"CUDA cannot launch a grid of {grid} with blocks of {block}")
    return Dim3(*grid), Dim3(*block)


def host_source(source: str, arrays: list[np.ndarray]) -> tuple[str, list[Buffer]]:
    """C++ whose function `entry` runs one thread, and the buffers whose addresses it takes."""
    signatures = SIGNATURE.findall(source)
    if len(signatures) != 1:
        raise KernelError(f"expected one __global__ function, found {len(signatures)}")
    name, parameter_list = signatures[0]
    parameters = parameter_list.split(",")
    if len(parameters) != len(arrays):
        raise KernelError(f"the kernel takes {len(parameters)} arguments, not {len(arrays)}")
    buffers = [
        Buffer(parameter.split()[-1].encode(), array.ctypes.data, array.nbytes, array.itemsize)
        for parameter, array in zip(parameters, arrays, strict=True)
    ]

    def shared_as_buffer(match: re.Match[str]) -> str:
        element, array, count = match.groups()
        size = next(TYPE_BYTES[word] for word in element.split() if word in TYPE_BYTES)
        buffers.append(Buffer(array.encode(), None, int(count) * size, size))
        return f"auto *{array} = ({element} *)addresses[{len(buffers) - 1}];"

    source = SHARED_ARRAY.sub(shared_as_buffer, HALF4_LOAD.sub("ret = *ptr;", source))
    if (shared := sum(buffer.bytes for buffer in buffers[len(arrays) :])) > MAX_SHARED_BYTES:
        raise KernelError(f"{shared} bytes of shared memory exceed CUDA's {MAX_SHARED_BYTES}")
    arguments = ", ".join(f"({p.split('*')[0]} *)all[{i}]" for i, p in enumerate(parameters))
    entry = f'extern "C" void entry(char **all) {{ addresses = all; {name}({arguments}); }}'
    return f"static char **addresses;\n{source}\n{entry}\n", buffers


def run(source: str, kernel_json: dict[str, Any], arrays: list[np.ndarray]) -> None:
    """Run the kernel in place on `arrays`: its inputs and then its outputs, all contiguous.

    The working directory must be the one in which AKG built `source` from `kernel_json`.
    """
    assert all(array.flags.c_contiguous for array in arrays)
    grid, block = launch_dims(kernel_json)
    text, buffers = host_source(source, arrays)
    runtime, flags = build_support()
    launch = ctypes.CDLL(str(runtime), ctypes.RTLD_GLOBAL).launch
    launch.restype = ctypes.c_char_p
    with tempfile.TemporaryDirectory() as scratch:
        file, library = Path(scratch, "kernel.cpp"), Path(scratch, "kernel.so")
        file.write_text(text)
        # -nostdlib keeps the sanitizer's own runtime out.
        compile_cpp(*flags, "-shared", "-nostdlib", file, "-lgcc", "-o", library)
        entry = ctypes.CDLL(str(library)).entry
    table = (Buffer * len(buffers))(*buffers)
    if fault := launch(entry, table, ctypes.c_size_t(len(buffers)), grid, block):
        raise KernelError(fault.decode())
