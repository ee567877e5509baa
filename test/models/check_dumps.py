"""Each dump prints back as it is and leads to the next, and a folder's bytes repeat.

usage: check_dumps.py GRADFUSE CASE
"""

import sys
import tempfile
from pathlib import Path

from cases import call, compile_case, content

FLAGS = ["--loss=mse", "--optimizer=momentum", "--weight-layout=plain"]


def check(gradfuse, case, scratch):
    first, second = scratch / "first", scratch / "another folder"
    compile_case(gradfuse, case, first, *FLAGS)
    dumps = [*sorted(first.glob("ir/*.ir")), first / "kernel_graph.ir"]
    stages = ["bprop", "simplify", "select", "ref", "fuse", "plan"]
    for dump, stage, following in zip(dumps[:-1], stages, dumps[1:], strict=True):
        printed = call(gradfuse, "opt", dump, f"--passes={stage}", *FLAGS)
        assert printed == following.read_text(), f"{stage} on {dump.name} is not {following.name}"
    for dump in dumps:
        assert call(gradfuse, "opt", dump) == dump.read_text(), f"{dump.name} does not print back"

    compile_case(gradfuse, case, second, *FLAGS, "--no-bprop-cache", "--infer=immediate")
    assert content(first) == content(second)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        check(sys.argv[1], Path(sys.argv[2]), Path(folder))
