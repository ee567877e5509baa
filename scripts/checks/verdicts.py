"""What the scripts that compare whole models share: calling gradfuse, and counting the cases."""

import subprocess
from collections.abc import Callable, Sequence
from fnmatch import fnmatch
from pathlib import Path

# Whether a case passed, and the details to print.
Verdict = tuple[bool, str]


def first_error(gradfuse: str, *commands: Sequence[str | Path]) -> str:
    """Run the commands in turn. If one fails, stop and return its message."""
    for command in commands:
        done = subprocess.run([gradfuse, *command], capture_output=True, text=True)
        if done.returncode != 0:
            return done.stderr.strip() or f"{command[0]} exits with {done.returncode}"
    return ""


def check_exports(
    cases: list[str],
    make: Callable[[Path], None],
    check: Callable[[str, Path, list[str]], Verdict],
    arguments: list[str],
) -> int:
    """Check the cases that GRADFUSE WORK_DIR [GLOB...] [--COMPILE_FLAG...] asks for.

    A case has the folder of its name in WORK_DIR, and is made only once. Returns the exit status.
    """
    gradfuse, work, *words = arguments
    flags = [word for word in words if word.startswith("-")]
    globs = [word for word in words if word not in flags] or ["*"]
    outcomes = []
    for case in cases:
        if not any(fnmatch(case, glob) for glob in globs):
            continue
        folder = Path(work, case)
        try:
            if not (folder / "expected.safetensors").exists():
                folder.mkdir(parents=True, exist_ok=True)
                make(folder)
        except RuntimeError as error:
            print(f"{case}: PyTorch cannot export it: {str(error).splitlines()[0]}", flush=True)
            continue
        passed, detail = check(gradfuse, folder, flags)
        print(f"{case}: {'' if passed else 'FAILED: '}{detail}", flush=True)
        outcomes.append(passed)
    print(f"{sum(outcomes)} of {len(outcomes)} passed")
    return 0 if outcomes and all(outcomes) else 1
