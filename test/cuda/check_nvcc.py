"""Build generated CUDA with the real nvcc, with warnings as errors. Nothing is run.

usage: check_nvcc.py GRADFUSE NVCC cmake|MODEL

`cmake` builds and links program/ for sm_80 and sm_90, and then a folder's own CMake file. A MODEL
of testdata/full_size is built as the benchmark trains it, and no kernel may spill a register.
"""

import re
import sys
import tempfile
from pathlib import Path

from cases import call
from running import execute

ROOT = Path(__file__).resolve().parents[2]
WARNINGS = "-Wall,-Wextra,-Werror"
STRICT = ["-Werror", "all-warnings", f"-Xcompiler={WARNINGS}"]


def check_cmake(gradfuse, nvcc, scratch):
    settings = [f"-DCMAKE_CUDA_COMPILER={nvcc}", f"-DCMAKE_CUDA_FLAGS={' '.join(STRICT)}"]
    settings += [f"-DCMAKE_C_FLAGS={WARNINGS.replace(',', ' ')}", "-GNinja"]
    project = [f"-DGRADFUSE_SOURCE={ROOT}", f"-DGRADFUSE_EXECUTABLE={gradfuse}"]
    if (Path(nvcc).resolve().parents[1] / "include" / "nccl.h").exists():
        project.append("-DRANK_FLAGS=--data-parallel")
    call("cmake", "-S", ROOT / "test/cuda/program", "-B", scratch, *settings, *project)
    commands = call("cmake", "--build", scratch, "--verbose")
    assert "sm_80" in commands and "sm_90" in commands and (scratch / "api").exists()
    alone = scratch / "alone"
    call("cmake", "-S", scratch / "net.gradfuse", "-B", alone, *settings)
    call("cmake", "--build", alone, "--target", "CMakeFiles/net.dir/net_cudnn.c.o")


def check_registers(gradfuse, nvcc, model, scratch):
    flags = ["--target=gpu", "--codegen=native", "--precision=bf16", "--loss=softmax-ce"]
    flags += ["--loss-only", "--optimizer=sgd", "--name=net", "--quiet"]
    call(gradfuse, "compile", ROOT / f"testdata/full_size/{model}.ir.zst", "-o", scratch, *flags)
    # One file spares nvcc its headers.
    source = scratch / "all.cu"
    source.write_text("".join(f'#include "{path}"\n' for path in scratch.glob("*_kernels*.cu")))
    built = execute(
        nvcc, *STRICT, "-arch=sm_90", "-Xptxas=-v", "-cubin", source, "-o", scratch / "cubin"
    )
    kernels = re.findall(r"properties for (\S+)\s+(\d+) bytes stack frame", built.stderr)
    assert len(kernels) > 30
    assert not [kernel for kernel, stack in kernels if stack != "0"], built.stderr


if __name__ == "__main__":
    gradfuse, nvcc, part = sys.argv[1:]
    with tempfile.TemporaryDirectory() as folder:
        if part == "cmake":
            check_cmake(gradfuse, nvcc, Path(folder))
        else:
            check_registers(gradfuse, nvcc, part, Path(folder) / "out")
