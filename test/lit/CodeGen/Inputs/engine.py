"""The native engine's cache, its fallback and its output."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from tensors import Tensor, load, save

folder, log = Path(sys.argv[1]), Path("compiler.log")
wrapper = Path("logging cc").absolute()
wrapper.write_text(f'#!/bin/sh\necho >> "{log.absolute()}"\nexec cc "$@"\n')
wrapper.chmod(0o755)
cache = Path("cache").absolute()
save("in.safetensors", {"n": Tensor("I64", [], [3]), "x": Tensor("F32", [2], [1, 10])})


def run(*flags, compiler=wrapper, status=0):
    """Return the process, and how often it called the compiler."""
    log.write_text("")
    files = ["--inputs=in.safetensors", "--outputs=out.safetensors"]
    environment = os.environ | {"CC": str(compiler), "XDG_CACHE_HOME": str(cache)}
    command = ["gradfuse", "run", folder, *files, *flags]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stderr
    if status == 0:
        assert load("out.safetensors")["y"].values == [6, 42]
        assert re.fullmatch(r"step_ms: [0-9.e-]+", done.stdout.splitlines()[-1])
        Path("out.safetensors").unlink()
    return done, len(log.read_text())


for source in folder.glob("*.c"):
    source.write_text("#error The engine must not build the C that a folder brings along.\n")
assert run()[1] > 1
done, calls = run("--engine=native", "--profile")
assert calls == 0 and "GFLOP/s" in done.stdout and "While-op" in done.stdout

# A damaged library is linked again from the cached objects.
(library,) = cache.glob("gradfuse/*.so")
library.write_bytes(library.read_bytes()[:5000])
assert run()[1] == 1

assert "no C compiler" in run(compiler="/absent/cc")[0].stderr
assert "--engine=reference" in run(compiler=shutil.which("false"), status=3)[0].stderr


def compiler_that_refuses(name, pattern):
    """Return a compiler that fails on the command lines that match a shell pattern."""
    path = Path(name).absolute()
    refusal = f'case "$*" in {pattern}) echo {name}; exit 1;; esac'
    path.write_text(f'#!/bin/sh\n{refusal}\nexec cc "$@"\n')
    path.chmod(0o755)
    return path


# Without OpenMP a step runs on one thread. Any other failure under -fopenmp is an error.
assert "one thread" in run(compiler=compiler_that_refuses("no-openmp", "*-fopenmp*"))[0].stderr
done, _ = run(compiler=compiler_that_refuses("bad-kernel", "*-fopenmp*_kernels*"), status=3)
assert "bad-kernel\n" in done.stderr and "one thread" not in done.stderr

# A cache that others can write to is not used.
(cache / "gradfuse").chmod(0o777)
done, _ = run(compiler=shutil.which("false"), status=3)
assert "not cached" in done.stderr
