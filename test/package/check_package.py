"""Use gradfuse from a project outside the checkout, as a package or through FetchContent.

usage: check_package.py installed|fetched BUILD_FOLDER
"""

import shutil
import struct
import sys
import tempfile
from pathlib import Path

from cases import call, content
from onnx_writer import external, graph, node, save, tensor, value

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
SKIPPED = 77


def check_rebuilds(scratch, generator, *settings):
    """The model is y = x * w, with w in a file of its own, and the program gives it x = (2, 3)."""
    source, build = scratch / "source", scratch / "build"
    shutil.copytree(HERE / "consumer", source)
    models = source / "my models"
    models.mkdir()
    nodes = [node("Mul", "x w", "y")]
    weights = [tensor("w", [2], data=external(location="w.bin"))]
    save(models / "line.onnx", graph(nodes, [value("x", [2])], [value("y", [2])], weights))
    (models / "w.bin").write_bytes(struct.pack("<2f", 5, 7))

    call("cmake", "-S", source, "-B", build, "-G", generator, *settings)
    call("cmake", "--build", build)
    assert call(build / "step") == "10 21\n"
    assert '"ascend"' in (build / "device.gradfuse" / "kernel_graph.json").read_text()
    log = call("cmake", "--build", build)
    assert "Compiling the model" not in log and "Building C" not in log, log

    (models / "w.bin").write_bytes(struct.pack("<2f", 1, -1))
    log = call("cmake", "--build", build)
    assert "Compiling the model line-net" in log and "Building C" not in log, log
    assert call(build / "step") == "2 -3\n"
    return build


def check_flags(consumer, program, scratch):
    """The consumer's request asks for --loss=mse and --optimizer=sgd, and adds its arguments."""
    model, ours, theirs = ROOT / "testdata/cases/mlp/model.onnx", scratch / "api", scratch / "cli"
    flags = ["--target", "gpu", "-O3", "--optimizer=lamb", "--clip-norm=1", "--compress", "--stats"]
    details = call(program, "compile", model, "-o", theirs, "--quiet", "--loss=mse", *flags)
    assert "bprop cache hits" in details
    assert call(consumer, model, ours, *flags, "--threads=1") == "0 \n" + details
    assert content(ours) == content(theirs)

    refusals = {
        "--clip-nrom=1": "unknown flag '--clip-nrom'; did you mean '--clip-norm'?",
        "--beta1=0.5": "--beta1 applies only with --optimizer=adam",
        "other.onnx": "expected a flag, found 'other.onnx'",
    }
    for flag, message in refusals.items():
        answer = call(consumer, model, ours, flag)
        assert answer.startswith("1 ") and message in answer, answer
    assert content(ours) == content(theirs)


def check_installed(own_build, scratch):
    call("cpack", "--config", own_build / "CPackConfig.cmake", "-B", scratch / "packages")
    (deb,), (archive,) = scratch.glob("packages/*.deb"), scratch.glob("packages/*.tar.gz")
    listing = call("dpkg-deb", "--contents", deb)
    for name in ("bin/gradfuse", "Compiler.h", "completions/gradfuse", "gradfuseConfig.cmake"):
        assert name in listing, f"the .deb lacks {name}"
    prefix = scratch / "a prefix"
    prefix.mkdir()
    call("tar", "-xf", archive, "-C", prefix, "--strip-components=1")

    build = check_rebuilds(scratch, "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    call("cmake", "--build", build, "--target", "threads", "flags")
    model = ROOT / "testdata/cases/bert/model.onnx"
    *done, failed = call(build / "threads", model, scratch / "out").splitlines()
    assert done == ["0 "] * 6 and failed.startswith("1 cannot read absent.onnx")
    for index, target in enumerate(["ascend", "gpu", "cpu"] * 2):
        flags = [f"--target={target}", "--loss=softmax-ce", "--optimizer=adamw", "--quiet"]
        call(prefix / "bin/gradfuse", "compile", model, "-o", scratch / target, *flags)
        assert content(scratch / f"out{index}") == content(scratch / target)
    check_flags(build / "flags", prefix / "bin/gradfuse", scratch)


def check_fetched(own_build, scratch):
    """The last commit, with the program that is built already: a second build takes minutes."""
    if not (ROOT / ".git").exists():
        sys.exit(SKIPPED)
    commit = call("git", "-C", ROOT, "rev-parse", "HEAD").strip()
    settings = [f"-DGRADFUSE_URL={ROOT.as_uri()}", f"-DGRADFUSE_COMMIT={commit}"]
    check_rebuilds(
        scratch, "Unix Makefiles", *settings, f"-DGRADFUSE_EXECUTABLE={own_build}/bin/gradfuse"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        check = check_installed if sys.argv[1] == "installed" else check_fetched
        check(Path(sys.argv[2]), Path(folder))
