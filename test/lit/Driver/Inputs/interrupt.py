"""Make the calls that change the file system go wrong in turn, and look at what is left.

usage: interrupt.py FAULTS_LIBRARY
"""

import itertools
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from cases import call, content

MODEL = """graph @g(%x: f32[2] = 3, %w: weight f32[2] = {weight}) {{
  %c = Constant({constant}) : f32[2]
  %p = Mul(%x, %w)
  %y = {op}(%p, %c)
  return %y
}}"""
COMPILE = ["gradfuse", "compile", "--target=gpu", "--grad=none", "--dump-ir=none", "--quiet"]
OUT, STAMP = Path("out"), Path("kernel_graph.json")


def run_with_fault(command, fault, at, **environment):
    environment |= {"LD_PRELOAD": sys.argv[1], "FAULT": fault, "FAULT_AT": str(at)}
    environment["ASAN_OPTIONS"] = "verify_asan_link_order=0:detect_leaks=0"
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    allowed = -signal.SIGKILL if fault == "kill" else 3
    assert done.returncode in (0, allowed), (at, done)
    assert done.returncode != 3 or "No space left" in done.stderr, (at, done)
    return done.returncode


def visible(folder):
    return {path: data for path, data in content(folder).items() if "switch" not in path.parts[0]}


def make_output(name, **fields):
    Path(f"{name}.ir").write_text(MODEL.format(**fields))
    shutil.rmtree(name, ignore_errors=True)
    Path(name, "kernels").mkdir(parents=True)
    Path(name, "kernels/mine.info").write_text("the user's")
    call(*COMPILE, f"{name}.ir", "-o", name)
    return content(Path(name))


def recompile_with(fault, at, **environment):
    shutil.rmtree(OUT, ignore_errors=True)
    shutil.copytree("old", OUT)
    return run_with_fault([*COMPILE, "new.ir", "-o", OUT], fault, at, **environment)


def check_recovery(new):
    call(*COMPILE, "new.ir", "-o", OUT)
    assert content(OUT) == new and not any(path.is_symlink() for path in OUT.rglob("*"))
    assert not list(Path().glob(".gradfuse*"))


def check_kills(new, stride, **environment):
    """Return what each kill left."""
    left = []
    for at in itertools.count(1, stride):
        if recompile_with("kill", at, **environment) == 0:
            assert content(OUT) == new
            return left
        left.append(visible(OUT))
        if at % 3 == 0:
            check_recovery(new)


def check_failures(old, new, fault, calls):
    statuses = set()
    for at in calls:
        status = recompile_with(fault, at)
        assert visible(OUT) == (new if status == 0 else old), at
        if fault == "once" and status != 0:
            assert content(OUT) == old, at
        statuses.add(status)
    assert statuses == {0, 3}


def check_checkpoint():
    train = ["gradfuse", "run", "old.ir", "--save-weights", "saved", "--quiet"]
    for fault in ("kill", "full"):
        for at in itertools.count(1):
            Path("saved").write_text("earlier")
            if run_with_fault(train, fault, at) == 0:
                assert at > 2 and Path("saved").read_bytes() != b"earlier"
                break
            assert Path("saved").read_text() == "earlier"
    Path("saved").write_text("earlier")
    assert run_with_fault(train, "once", 0, NO_SYNC="1") == 3
    assert Path("saved").read_text() == "earlier"


def main():
    # They differ in their kernel and weights, and only the old one has a file of constants.
    old = make_output("old", weight=1, constant="[1, 2]", op="Add")
    new = make_output("new", weight=2, constant="5", op="Sub")
    assert len(old.keys() - new.keys()) == 2 and len(new.keys() - old.keys()) == 1

    left = check_kills(new, 1)
    before, calls = left.count(old), len(left)
    assert 0 < before < calls and left == [old] * before + [new] * (calls - before)
    check_failures(old, new, "once", range(1, calls, 4))
    check_failures(old, new, "full", range(3, calls, 4))

    left = check_kills(new, 2, NO_LINKS="1")
    assert any(STAMP not in files for files in left)
    assert all(STAMP not in files or files in (old, new) for files in left)
    check_checkpoint()


if __name__ == "__main__":
    main()
