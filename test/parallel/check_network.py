"""Two ranks train across two network namespaces, which stand for two machines on one cable.

usage: check_network.py        needs Open MPI, and the right to make namespaces
"""

import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from ranks import CLIPPED, compile_model, require_weights, scratch_folder
from running import execute

SPACES = {f"192.0.2.{n}": f"gradfuse-{os.getpid()}-{n}" for n in (1, 2)}
FIRST, SECOND = SPACES.values()
# mpirun calls this in place of ssh. With a name of its own, the host counts as another machine.
AGENT = f"""#!/bin/sh
shift
exec ip netns exec {SECOND} unshare --uts sh -c "hostname second; $*"
"""


def connect_spaces(stack):
    for space in SPACES.values():
        if subprocess.run(["ip", "netns", "add", space], capture_output=True).returncode != 0:
            sys.exit(77)
        stack.callback(execute, "ip", "netns", "delete", space)
    execute(*f"ip -n {FIRST} link add cable type veth peer name cable netns {SECOND}".split())
    for address, space in SPACES.items():
        for change in f"address add {address}/24 dev cable", "link set cable up", "link set lo up":
            execute("ip", "-n", space, *change.split())


def bytes_received():
    [link] = json.loads(execute("ip", "-n", FIRST, "-j", "-s", "link", "show", "cable").stdout)
    return link["stats64"]["rx"]["bytes"]


def train(steps):
    """Return how many bytes rank 0's machine has received."""
    before = bytes_received()
    launch = ["mpirun", "--host", ",".join(SPACES), "--bind-to", "none", "--mca", "btl", "tcp,self"]
    launch += ["--mca", "plm_rsh_agent", str(Path("agent").resolve())]
    run = [shutil.which("gradfuse"), "run", "out", "--inputs=data", "--save-weights=trained"]
    done = execute("ip", "netns", "exec", FIRST, *launch, *run, f"--steps={steps}", timeout=300)
    assert "on 2 ranks" in done.stdout
    return bytes_received() - before


if __name__ == "__main__":
    if not shutil.which("ip") or "Open MPI" not in execute("mpirun", "--version").stdout:
        sys.exit(77)
    with scratch_folder(), ExitStack() as cleanup:
        connect_spaces(cleanup)
        Path("agent").write_text(AGENT)
        Path("agent").chmod(0o755)
        compile_model("tagger", "out", 3, "--target=cpu", *CLIPPED)
        short = train(4)
        require_weights("clipped")
        weight_bytes = json.loads(Path("out/report.json").read_text())["weight_bytes"]
        assert train(104) - short > 100 * weight_bytes
