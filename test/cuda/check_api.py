"""Build program/api.c with $CUDACXX, or else nvcc, and run it.

usage: check_api.py GRADFUSE
"""

import os
import shlex
import sys
import tempfile
from pathlib import Path

from cases import call

PROGRAM = Path(__file__).resolve().parent / "program"
TRAINING = ["--loss=softmax-ce", "--optimizer=adam", "--lr=0.01", "--quiet"]

if __name__ == "__main__":
    gradfuse = Path(sys.argv[1]).resolve()
    compiler = shlex.split(os.environ.get("CUDACXX", "nvcc -arch=native"))
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name, target in ("net", "gpu"), ("twin", "cpu"):
            flags = [f"--target={target}", "--codegen=native", f"--name={name}", *TRAINING]
            call(gradfuse, "compile", PROGRAM / "net.ir", "-o", name, *flags)
        objects = []
        for source in [PROGRAM / "api.c", *Path().glob("*/*.c"), *Path().glob("*/*.cu")]:
            objects.append(f"{source.name}.o")
            call(*compiler, "-Inet", "-Itwin", "-c", source, "-o", objects[-1])
        call(*compiler, *objects, "-lcublasLt", "-lcudnn", "-o", "api")
        call("./api")
