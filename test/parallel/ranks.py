"""Compiles the models of testdata/data_parallel, and runs them under mpirun."""

import os
import tempfile
from contextlib import contextmanager
from pathlib import Path

import tensors
from running import execute, gradfuse

DATA = Path(__file__).resolve().parents[2] / "testdata" / "data_parallel"
EXPECTED = tensors.load(DATA / "expected.safetensors")
ROWS = tensors.load(DATA / "data.safetensors")
MOMENTUM = ["--optimizer=momentum", "--lr=0.5", "--clip-norm=0.2"]
CLIPPED = ["--loss=softmax-ce", *MOMENTUM]

# These let Open MPI run as root, and with more ranks than cores. MPICH needs neither.
os.environ |= {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    # What MPI keeps until the process ends is no leak of ours.
    "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":detect_leaks=0",
}


@contextmanager
def scratch_folder():
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        tensors.save("data", tensors.rows(ROWS, 0, 24))
        yield Path(folder)


def compile_model(model, folder, batch, *flags):
    options = [f"--dim=batch:{batch}", "--data-parallel", "--bucket-size=600B", *flags]
    gradfuse("compile", DATA / f"{model}.onnx", "-o", folder, *options)


def command_of(*commands):
    """The command that starts one rank for each list of arguments of `gradfuse run`."""
    words = ["mpirun"]
    for arguments in commands:
        words += ["-n", "1", "gradfuse", "run", *arguments, ":"]
    return words[:-1]


def run_ranks(count, *arguments, status=0):
    return execute(*command_of(*[arguments] * count), status=status, timeout=300)


def require_weights(run, file="trained"):
    expected = tensors.under(f"{run}/", EXPECTED)
    weights = {name: x for name, x in expected.items() if name.endswith(("weight", "bias"))}
    weights |= {name: x for name, x in expected.items() if ".running_" in name}
    tensors.require_within(1e-5, tensors.load(file), weights, run)
