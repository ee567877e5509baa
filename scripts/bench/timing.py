"""What the frameworks' sides of cpu.py share."""

import json
import statistics
import sys
import time
from collections.abc import Callable


def print_times(step: Callable[[], object], steps: int) -> None:
    """Print the median of the later steps in milliseconds, and the first step in seconds.

    A short run also reports each step, as `gradfuse run` does.
    """
    seconds = []
    for number in range(steps):
        start = time.perf_counter()
        step()
        seconds.append(time.perf_counter() - start)
        if steps <= 20:
            print(f"step {number + 1}", file=sys.stderr, flush=True)
    print(json.dumps([1e3 * statistics.median(seconds[1:] or seconds), seconds[0]]))
