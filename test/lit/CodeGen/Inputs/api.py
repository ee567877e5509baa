"""Build api.c with the folders `one` and `two`, and pass checkpoints between it and `run`."""

import shutil
import subprocess
from pathlib import Path

from cases import call
from tensors import Tensor, load, save

W = 'a/b */ " MODEL'
FLAGS = ["-std=c11", "-Wall", "-Wextra", "-Werror", "-Ione", "-Itwo"]


def step(before, after):
    files = ["--inputs=inputs.safetensors", "--load-weights", before, "--save-weights", after]
    call("gradfuse", "run", "one", "--engine=reference", *files)


save(
    "inputs.safetensors",
    {"free": Tensor("F32", [3], [1, 2, 3]), "y.sens": Tensor("F32", [3], [1] * 3)},
)
save("start.safetensors", {W: Tensor("F32", [3], [4] * 3), "é": Tensor("F32", [], [1])})
save("shape.safetensors", {"é": Tensor("I32", [], [1])})
whole = Path("start.safetensors").read_bytes()
Path("short.safetensors").write_bytes(whole[:-1])
Path("broken.safetensors").write_bytes(whole.replace(b"]", b"[", 1))
step("start.safetensors", "from_run.safetensors")
step("from_run.safetensors", "second.safetensors")

compilers = [name for name in ("gcc", "clang") if shutil.which(name)]
assert compilers
Path("no_sync.c").write_text("#include <errno.h>\nint fsync(int file) { errno = EIO; return -1; }")
call(compilers[0], "-shared", "-fPIC", "no_sync.c", "-o", "no_sync.so")
for compiler in compilers:
    for model in ("one", "two"):
        call(compiler, *FLAGS, "-r", "-nostdlib", *Path(model).glob("*.c"), "-o", f"{model}.o")
        for line in call("nm", "--defined-only", f"{model}.o").splitlines():
            kind, symbol = line.split()[1:]
            assert kind in "tTrR", f"{symbol} is writable"
            assert kind.islower() or symbol.startswith(f"{model}_"), f"{symbol} has no prefix"
    call(compiler, *FLAGS, Path(__file__).with_suffix(".c"), "one.o", "two.o", "-lm", "-o", "api")
    Path("kept").write_text("earlier")
    Path("kept").chmod(0o640)
    call("ln", "-sf", "kept", "from_c.safetensors")
    unsynced = subprocess.run("./api", env={"LD_PRELOAD": "./no_sync.so"}, capture_output=True)
    assert b"from_c.safetensors" in unsynced.stderr and Path("kept").read_text() == "earlier"
    call("./api")
    assert Path("from_c.safetensors").is_symlink() and Path("kept").stat().st_mode & 0o777 == 0o640
    step("from_c.safetensors", "third.safetensors")
    ours, theirs = load("from_c.safetensors"), load("second.safetensors")
    assert ours.keys() == theirs.keys()
    for name, tensor in theirs.items():
        assert all(abs(a - b) < 1e-6 for a, b in zip(ours[name].values, tensor.values, strict=True))
