# ruff: noqa: F821 (lit defines `config` and `lit_config`)
import tempfile
from pathlib import Path

import lit.formats

here = Path(__file__).resolve().parent

config.name = "golden"
config.test_format = lit.formats.ShTest()
config.suffixes = [".test"]
config.test_source_root = str(here)
config.test_exec_root = lit_config.params.get("scratch") or tempfile.mkdtemp()
config.substitutions.append(("%models", str(here.parents[1] / "testdata" / "cases")))
