"""Every command at three sizes, the largest screens, and Ctrl-C. It takes three hours.

Inputs are made in other processes: Linux counts a parent's memory in its child's peak.
"""

import functools
import json
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from measure import Cost, command_cost, python_cost, report
from scale_commands import COMMANDS, prepared

HERE, SCRATCH = Path(__file__).parent, TemporaryDirectory()

_ONLY_READ = "import polars as pl, sys; pl.read_csv(sys.argv[1], infer_schema_length=None)"
_SIMPLEST = dict.fromkeys(
    ("predict", "recommend", "hits", "similarity", "validate", "simulate", "plan"), "--model bliss"
) | {"analyze": "--method scores"}
_INTERRUPTS = 3


@functools.cache
def inputs(name: str) -> Path:
    """Kept between runs in the folder ISOBOLE_BENCHMARK_INPUTS, if that is set."""
    folder = Path(os.environ.get("ISOBOLE_BENCHMARK_INPUTS", SCRATCH.name))
    if not (folder / name).is_dir():
        python_cost(HERE / "scale_inputs.py", folder, name)
    return folder / name


def costs(line: str, size: str) -> tuple[Cost, Cost]:
    """Of the command, and of its library function within it."""
    note = Path(SCRATCH.name, "library.json")
    with prepared(line, inputs(size)) as arguments:
        command = python_cost(HERE / "probe.py", note, *arguments)
    return command, Cost(*json.loads(note.read_text()))


def baseline(name: str) -> str:
    with prepared(f"{COMMANDS[name]} {_SIMPLEST.get(name, '')}", inputs("usual")) as arguments:
        if name in _SIMPLEST:
            return f"`{_SIMPLEST[name]}` {command_cost(*arguments).cpu_seconds:.1f}"
        if arguments[1].endswith(".csv"):
            return f"reading {python_cost('-c', _ONLY_READ, arguments[1]).cpu_seconds:.1f}"
    return f"start-up {python_cost('-c', 'import click, polars, pydantic').cpu_seconds:.1f}"


def three_sizes() -> None:
    """A row is CPU seconds and GB at each size, the growth of both, and a baseline's seconds."""
    for name, line in COMMANDS.items():
        costs(line, "small")  # Compiles.
        found = [costs(line, size) for size in ("small", "usual", "tenfold")]
        cells = [
            f"{_seconds(command)} ({_seconds(library)}) | "
            f"{command.gigabytes:.2f} ({library.gigabytes:.2f})"
            for command, library in found
        ]
        for field in ("cpu_seconds", "gigabytes"):
            growth = (
                getattr(b, field) / getattr(a, field) for a, b in zip(*found[1:], strict=True)
            )
            cells.append("{:.1f} ({:.1f})".format(*growth))
        report(f"`{name}`", " | ".join(cells), baseline(name))


def _seconds(cost: Cost) -> str:
    return f"{cost.cpu_seconds:.{(cost.cpu_seconds < 10) + (cost.cpu_seconds < 1)}f}"


def _within_limits(figure: str, line: str, size: str, target: str) -> None:
    cost, _ = costs(line, size)
    shown = f"{cost.cpu_seconds:.0f} s, {cost.yardsticks:.0f} yardsticks, {cost.gigabytes:.2f} GB"
    report(figure, shown, target)


def largest_screen() -> None:
    predict = COMMANDS["predict"].replace("measured.csv", "finished.csv")
    _within_limits("ALMANAC's size: `predict`", predict, "largest-screen", "300, 4 GB")
    _within_limits("`qc`", COMMANDS["qc"], "largest-screen", "200")


def largest_analysis() -> None:
    _within_limits("ALMANAC's size: `analyze`", COMMANDS["analyze"], "largest-screen", "700, 4 GB")


def thousand_drugs() -> None:
    for line in ("plan {campaign}", "hits {campaign} -o {out}/hits.csv"):
        _within_limits(f"1,000 drugs: `{line.split()[0]}`", line, "thousand-drugs", "300, 4 GB")


def interrupts() -> None:
    """At the tenfold size, where single steps are longest. Waits run from 0.2 to 20 s."""
    rng = random.Random(0)
    for name, line in (COMMANDS | {"demo": "demo -o {out}"}).items():
        waits = [rng.uniform(0.2, 0.8) * 5**n for n in range(_INTERRUPTS)]
        delays = [delay for wait in waits if (delay := _interrupted(line, wait)) is not None]
        longest = f"{max(delays):.2f} s, of {len(delays)}" if delays else "it ends first"
        report(f"`{name}`: the longest wait after Ctrl-C", longest, "2 s")


def _interrupted(line: str, wait: float) -> float | None:
    with prepared(line, inputs("tenfold")) as arguments:
        process = subprocess.Popen(
            [sys.executable, "-m", "isobole", *arguments],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        try:
            process.communicate(timeout=wait)
            return None
        except subprocess.TimeoutExpired:
            start = time.perf_counter()
            process.send_signal(signal.SIGINT)
            _, messages = process.communicate()
            assert b"Traceback" not in messages, messages.decode()
            return time.perf_counter() - start


BENCHMARKS = [three_sizes, largest_screen, largest_analysis, thousand_drugs, interrupts]
