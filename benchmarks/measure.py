"""What every benchmark shares: the data's place, the yardstick, timing and the printed row."""

import functools
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

DATA = Path(__file__).parents[2] / "shared" / "data"

os.environ["ISOBOLE_CACHE"] = os.devnull  # A kept fit is no measure of fitting.

_YARDSTICK = "s = 0\nfor i in range(30_000_000): s += i * i"
# On Linux, a process's peak memory starts at that of its parent, so the parent must be small.
_LAUNCHER = """
import os, subprocess, sys
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print([status, *usage[:3]])
"""


class Cost(NamedTuple):
    cpu_seconds: float
    wall_seconds: float
    gigabytes: float

    @property
    def yardsticks(self) -> float:
        return self.cpu_seconds / yardstick()


def gigabytes(usage) -> float:
    return usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)


def python_cost(*arguments: object) -> Cost:
    """Run Python in a new process. Needs Linux or macOS."""
    start = time.perf_counter()
    command = [sys.executable, "-S", "-c", _LAUNCHER, sys.executable, *map(str, arguments)]
    status, *numbers = json.loads(subprocess.check_output(command))
    if status:
        raise RuntimeError(f"{arguments} failed")
    usage = SimpleNamespace(ru_utime=numbers[0], ru_stime=numbers[1], ru_maxrss=numbers[2])
    return Cost(usage.ru_utime + usage.ru_stime, time.perf_counter() - start, gigabytes(usage))


def command_cost(*arguments: object) -> Cost:
    """Run `isobole ARGUMENTS...`."""
    return python_cost("-m", "isobole", *arguments)


def cpu_seconds(call: Callable[[], object]) -> float:
    """The CPU time of a library call, over all threads."""
    start = time.process_time()
    call()
    return time.process_time() - start


@functools.cache
def yardstick() -> float:
    return python_cost("-c", _YARDSTICK).cpu_seconds


def report(figure: str, value: float | str, target: str = "") -> None:
    shown = value if isinstance(value, str) else f"{value:.4g}"
    print(f"| {figure} | {shown} | {target} |", flush=True)
