"""What the frameworks' sides of cpu.py share."""

import json
import statistics
import time
from collections.abc import Callable


def print_times(step: Callable[[], object], steps: int) -> None:
    """Print the median step in milliseconds, and the first one, which compiles, in seconds."""
    seconds = []
    for _ in range(steps):
        start = time.perf_counter()
        step()
        seconds.append(time.perf_counter() - start)
    print(json.dumps([1e3 * statistics.median(seconds), seconds[0]]))
