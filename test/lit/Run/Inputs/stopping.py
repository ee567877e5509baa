"""Stops the training of the folder `out` with signals, and watches it on a terminal."""

import contextlib
import os
import pty
import re
import signal
import subprocess
import time
from pathlib import Path

from cases import call

TRAIN = ["gradfuse", "run", "out", "--inputs", "data", "--shuffle", "--seed=5"]
CHECKPOINT = Path("it's $HOME")
EPOCHS = 10_000_000


def start(*flags):
    CHECKPOINT.unlink(missing_ok=True)
    command = [*TRAIN, "--epochs", str(EPOCHS), "--save-weights", CHECKPOINT, *flags]
    child = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    assert child.stderr.readline().startswith("step 1/")
    return child


def check_resuming(stop):
    child = start("--outputs=partial")
    # As `timeout` does, which signals the process and then its group.
    child.send_signal(stop)
    child.send_signal(stop)
    message = child.communicate()[1]
    assert child.returncode == -stop and not Path("partial").exists()
    done = int(re.search(r"stopped after step (\d+) of", message)[1])
    command, left = message.splitlines()[-1], f"--steps={3 * EPOCHS - done} "
    assert left in command
    subprocess.run(command.replace(left, "--steps=5 "), shell=True, check=True)
    Path("partial").unlink()
    call(*TRAIN, f"--steps={done + 5}", "--save-weights=unbroken", "--quiet")
    assert CHECKPOINT.read_bytes() == Path("unbroken").read_bytes()


def check_kill():
    child = start("--save-every=7")
    while not CHECKPOINT.exists():
        time.sleep(0.01)
    child.kill()
    child.communicate()
    done = int(re.search(rb'"gradfuse.step":"(\d+)"', CHECKPOINT.read_bytes())[1])
    call(*TRAIN, f"--steps={done}", "--save-weights=unbroken", "--quiet")
    assert done % 7 == 0 and CHECKPOINT.read_bytes() == Path("unbroken").read_bytes()


def check_live_line():
    """With a rate of zero, w stays 0, so the mean loss is that of the labels' squares: 133 / 6."""
    ours, theirs = pty.openpty()
    call("gradfuse", "compile", "out/ir/00_import.ir", "-o", "still", "--target=gpu", "--quiet",
         "--loss=mse", "--optimizer=sgd", "--lr=0")  # fmt: skip
    command = ["gradfuse", "run", "still", "--inputs=data", "--epochs=4"]
    subprocess.run(command, stderr=theirs, env=os.environ | {"TERM": "xterm"}, check=True)
    os.close(theirs)
    shown = b""
    with contextlib.suppress(OSError):
        while piece := os.read(ours, 4096):
            shown += piece
    assert shown.count(b"\n") == 1, shown
    assert re.search(rb"\rstep 12/12  mean loss 22.17  [\d.]+ rows/s  0:00:00 left", shown), shown


for each in signal.SIGINT, signal.SIGTERM:
    check_resuming(each)
check_kill()
check_live_line()
