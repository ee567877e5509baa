# ruff: noqa: F821 (lit defines `config`)
import os
import platform
import sys
from pathlib import Path

import lit.formats

here = Path(__file__).resolve().parent

config.name = "gradfuse"
config.test_format = lit.formats.ShTest(execute_external=True)
config.suffixes = [".ir", ".test"]
config.available_features.add(platform.machine())
config.excludes = ["Inputs"]
config.test_source_root = str(here)
config.environment["PATH"] = os.pathsep.join([*config.tool_folders, config.environment["PATH"]])
config.environment["PYTHONPATH"] = str(here.parent / "python")
config.environment["PYTHONDONTWRITEBYTECODE"] = "1"
config.substitutions += [
    ("%data", str(here.parents[1] / "testdata")),
    ("%python", sys.executable),
    ("%lit", f"{sys.executable} {config.lit_program}"),
    # `not` would also accept an internal failure; a refusal has status 1.
    ("%refused", """sh -c '"$@"; test $? -eq 1' --"""),
]
