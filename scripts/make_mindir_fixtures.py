"""Export the cases of testdata/mindir, with MindSpore's own outputs and gradients.

usage: make_mindir_fixtures.py FOLDER [CASE...]

Needs mindspore and safetensors. Each case goes to FOLDER/CASE-RELEASE, as in lenet-2.7.
"""

import sys
from pathlib import Path

import mindspore as ms
from mindir_fixtures import case, devices, layers, models, training


def main(folder: Path, names: list[str]) -> None:
    ms.set_context(mode=ms.GRAPH_MODE, device_target="CPU")
    release = ".".join(ms.__version__.split(".")[:2])
    groups = (models, layers, training, devices)
    makers = {make.__name__: make for group in groups for make in group.CASES}
    for name in names or makers:
        ms.set_seed(1)  # It seeds NumPy too.
        case.write(makers[name](), folder / f"{name}-{release}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
