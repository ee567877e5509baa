"""usage: make_seeds.py GRADFUSE FOLDER

Fills FOLDER/READER with the project's own small files for each reader, with what gradfuse makes
of a few, and with the inputs in testdata/fuzz/READER, each of which once found a fault.
"""

import hashlib
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
MAX_BYTES, MAX_COMPRESSED_BYTES = 20_000, 4_000
PATTERNS = {
    "onnx": "*.onnx",
    "mindir": "*.mindir",
    "pt2": "*.pt2.zst",
    "ir": "*.ir",
    "akg": "*.info",
    "kernel-graph": "kernel_graph.json",
    "safetensors": "*.safetensors",
    "npy": "*.np[yz]",
}
COMPILATIONS = [
    ["training/model.onnx", "--loss=softmax-ce", "--optimizer=momentum", "--weight-layout=plain"],
    ["training/model.onnx", "--grad=none"],
    ["cases/mlp/model.onnx", "--target=gpu", "--loss=mse", "--optimizer=sgd"],
    ["onnx_layers/losses/model.onnx", "--target=cpu", "--grad=inputs"],
]


def write_archives(folder):
    """The .npy files as the two kinds of .npz, with fixed times."""
    arrays = sorted(path for part in ("testdata", "test") for path in (ROOT / part).rglob("*.npy"))
    for method in zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED:
        with zipfile.ZipFile(folder / f"{method}.npz", "w") as archive:
            for path in arrays[:3]:
                archive.writestr(zipfile.ZipInfo(path.name), path.read_bytes(), method)


def main(gradfuse, seeds):
    with tempfile.TemporaryDirectory() as name:
        for index, (model, *flags) in enumerate(COMPILATIONS):
            command = [gradfuse, "compile", ROOT / "testdata" / model, "-o", f"{name}/{index}"]
            subprocess.run([*command, *flags], check=True, stdout=subprocess.DEVNULL)
        write_archives(Path(name))
        for reader, pattern in PATTERNS.items():
            sources = (ROOT / "testdata", ROOT / "test", Path(name))
            files = [file for source in sources for file in source.rglob(pattern)]
            most = MAX_COMPRESSED_BYTES if pattern.endswith(".zst") else MAX_BYTES
            files = [file for file in files if file.stat().st_size <= most]
            shutil.rmtree(seeds / reader, ignore_errors=True)
            (seeds / reader).mkdir(parents=True)
            for file in [*files, *ROOT.glob(f"testdata/fuzz/{reader}/*")]:
                content = file.read_bytes()
                (seeds / reader / hashlib.sha1(content).hexdigest()).write_bytes(content)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
