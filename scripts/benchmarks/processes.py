"""Times a command from its start to its exit."""

import subprocess
import sys
from statistics import median

from rig import FLOWPRISM

# A child's peak memory starts at its parent's, so a small process stands between.
_MEASURE = """
import os, subprocess, sys, time
began = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(time.perf_counter() - began, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
sys.exit(bool(status))
"""


def timed(*arguments: object, runs: int = 1) -> tuple[float, float]:
    """The median seconds, and the peak memory in bytes."""
    results = []
    for _ in range(runs):
        done = subprocess.run(
            [sys.executable, "-c", _MEASURE, *FLOWPRISM, *map(str, arguments)], capture_output=True, text=True
        )
        if done.returncode:
            sys.exit(done.stderr)
        results.append([float(word) for word in done.stdout.split()])
    return median(seconds for seconds, _ in results), max(memory for _, memory in results)
