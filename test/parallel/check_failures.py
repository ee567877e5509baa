"""Ranks that disagree or fail all stop, say why once, and leave the last checkpoint whole.

usage: check_failures.py
"""

import math
import os
import select
import shutil
import signal
import subprocess
import time
from pathlib import Path

import tensors
from ranks import (
    CLIPPED,
    DATA,
    ROWS,
    command_of,
    compile_model,
    require_weights,
    run_ranks,
    scratch_folder,
)
from running import execute, gradfuse
from tensors import Tensor

RUN = ["out", "--inputs=data"]
#: Far more than stopping takes, so that only a rank which hangs exceeds it.
PATIENCE = 60


def require_error(message, *commands, status=1):
    printed = execute(*command_of(*commands), status=status, timeout=PATIENCE).stderr
    assert printed.count("gradfuse: error") == 1 and message in printed, printed


def check_disagreement():
    compile_model("tagger", "other", 3, "--target=cpu", *CLIPPED, "--lr=0.4")
    require_error("ranks 0 and 2 disagree on the folder", RUN, RUN, ["other", "--inputs=data"])
    tensors.save("later", tensors.rows(ROWS, 1, 24))
    require_error("ranks 0 and 1 disagree on the data", RUN, ["out", "--inputs=later"])
    require_error("disagree on the flags", RUN, [*RUN, "--shuffle"])
    require_error("disagree on the engine", RUN, [*RUN, "--engine=reference"])
    run_ranks(2, *RUN, "--steps=1", "--save-weights=ahead")
    require_error("disagree on how far the checkpoint", RUN, [*RUN, "--load-weights=ahead"])
    require_error("error: rank 1: cannot", RUN, [*RUN, "--load-weights=missing"])
    require_error("error: rank 1: cannot", RUN, ["out", "--inputs=missing"])


def check_refusals():
    tensors.save("five", tensors.rows(ROWS, 0, 5))
    few = ["out", "--inputs=five"]
    require_error("2 ranks with 3 rows each need 6 for a step, but the data has 5", few, few)
    checked = [*RUN, f"--check={DATA / 'tagger.onnx'}"]
    require_error("--check compares the step of one rank", checked, checked)
    tensors.save("three", tensors.rows(ROWS, 0, 3))
    assert "every rank computes the same rows" in run_ranks(2, "out", "--inputs=three").stderr
    gradfuse("compile", DATA / "tagger.onnx", "-o", "lone", "--dim=batch:3", *CLIPPED)
    alone = run_ranks(2, "lone", "--inputs=three")
    assert "compile with --data-parallel" in alone.stderr and alone.stdout.count("Ran 1 step") == 2
    require_error("disagree on the folder; only one", RUN, ["lone", "--inputs=data"])
    # A script may run any number of lone steps, and one that joins the others.
    script = "gradfuse run lone --inputs=three && " * 2 + "gradfuse run out --inputs=data && true"
    assert "on 2 ranks" in execute("mpirun", "-n", "2", "sh", "-c", script, timeout=PATIENCE).stdout

    without = os.environ | {"MPICC": "/no/such/mpicc"}
    assert "install libopenmpi-dev" in execute(*command_of(RUN, RUN), status=3, env=without).stderr
    assert "install libopenmpi-dev" in gradfuse("run", *RUN, "--steps=1", env=without).stderr


def check_bad_index():
    rows = tensors.rows(ROWS, 0, 24)
    rows["ids"].values[16 * 4] = 99
    tensors.save("bad", rows)
    saving = ["out", "--inputs=bad", "--save-weights=kept", "--save-every=1"]
    require_error("error: rank 1: kernel", saving, saving)
    run_ranks(2, *RUN, "--load-weights=kept", "--save-weights=reached", "--steps=1")


def check_nan():
    Path("scale.ir").write_text(
        "graph @g(%x: f32[2,3], %w: weight f32[3]) { %y = Mul(%x, %w) return %y }"
    )
    flags = ["--target=cpu", "--data-parallel", "--loss=output", "--optimizer=sgd", "--lr=0.75"]
    gradfuse("compile", "scale.ir", "-o", "scale", *flags)
    values = [1.0] * 54
    values[-1] = math.nan
    tensors.save("nan", {"x": Tensor("F32", [18, 3], values), "w": Tensor("F32", [3], [1, 2, 3])})
    saving = ["scale", "--inputs=nan", "--save-weights=kept", "--save-every=1"]
    require_error("step 3, on rows 12 to 17, gives NaN in 'loss'", *[saving] * 3)
    # Each step takes 0.75 times the gradient of 1/3 from each element.
    expected = {"w": Tensor("F32", [3], [0.5, 1.5, 2.5])}
    tensors.require_within(1e-6, tensors.load("kept"), expected, "before the NaN")


def check_overflow():
    """An overflow of one rank, in the first step of a cycle, skips the update on all."""
    flags = ["--target=cpu", "--data-parallel", "--loss=output", "--optimizer=sgd", "--lr=0.75"]
    gradfuse("compile", "scale.ir", "-o", "scale", *flags, "--accumulate=2", "--loss-scale=1024")
    values = [1.0] * 48
    values[6] = 3e38
    tensors.save("huge", {"x": Tensor("F32", [16, 3], values), "w": Tensor("F32", [3], [1, 2, 3])})
    results = ["--collect=overflow", "--outputs=outputs", "--save-weights=kept"]
    run_ranks(2, "scale", "--inputs=huge", *results)
    assert tensors.load("outputs")["overflow"].values == [True, True, False, False]
    expected = {"w": Tensor("F32", [3], [0.75, 1.75, 2.75])}
    tensors.require_within(1e-6, tensors.load("kept"), expected, "after the overflow")


def children_of(process):
    lists = Path(f"/proc/{process}/task").glob("*/children")
    return [int(child) for each in lists for child in each.read_text().split()]


def ranks_under(process):
    if Path(f"/proc/{process}/comm").read_text().strip() == "gradfuse":
        return [process]
    return [rank for child in children_of(process) for rank in ranks_under(child)]


def interrupt(send):
    """Start a long run, call `send` with mpirun and its ranks, and return what it prints."""
    Path("kept").unlink()
    endless = [*RUN, "--steps=1000000000", "--save-weights=kept", "--save-every=7", "--quiet"]
    command = command_of(endless, endless)
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as launcher:
        while not Path("kept").exists():
            assert launcher.poll() is None
            time.sleep(0.05)
        numbers = ranks_under(launcher.pid)
        ranks = [os.pidfd_open(number) for number in numbers]
        send(launcher.pid, numbers)
        printed = launcher.communicate(timeout=PATIENCE)[1]
    assert len(ranks) == 2 and launcher.returncode != 0
    for rank in ranks:
        has_ended, _, _ = select.select([rank], [], [], PATIENCE)
        assert has_ended
        os.close(rank)
    assert "conv.weight.optim.momentum" in tensors.load("kept")
    return printed


def check_signals():
    printed = interrupt(lambda _, ranks: os.kill(ranks[1], signal.SIGTERM))
    assert printed.count("resume with\n  mpirun -n 2 gradfuse run --load-weights=kept") == 1
    interrupt(lambda launcher, _: os.kill(launcher, signal.SIGINT))
    for victim in 0, 1:
        interrupt(lambda _, ranks, victim=victim: os.kill(ranks[victim], signal.SIGKILL))


def check_shared_cache():
    """Each file is compiled by one rank, and each rank keeps to its part of the cores."""
    Path("mpicc").write_text(f'#!/bin/sh\necho "$@" >>log\nexec {shutil.which("mpicc")} "$@"\n')
    Path("mpicc").chmod(0o755)
    own = {"MPICC": str(Path("mpicc").resolve()), "XDG_CACHE_HOME": str(Path("cache").resolve())}
    command = command_of(*[[*RUN, "--save-weights=trained"]] * 2)
    environment = os.environ | own | {"OMP_DISPLAY_ENV": "true"}
    environment.pop("OMP_NUM_THREADS", None)
    printed = execute(command[0], "--bind-to", "none", *command[1:], env=environment).stderr
    require_weights("clipped")
    lines = Path("log").read_text().splitlines()
    compiled = [Path(line.split()[-1]).name for line in lines if " -c " in line]
    assert "MODEL_runtime.c.o" in compiled and len(compiled) == len(set(compiled)), compiled
    threads = [int(part.split("'")[0]) for part in printed.split("OMP_NUM_THREADS = '")[1:]]
    assert len(threads) == 2 and sum(threads) <= max(len(os.sched_getaffinity(0)), 2), printed


if __name__ == "__main__":
    with scratch_folder():
        compile_model("tagger", "out", 3, "--target=cpu", *CLIPPED)
        check_disagreement()
        check_refusals()
        check_bad_index()
        check_nan()
        check_overflow()
        check_signals()
        check_shared_cache()
