"""The waits that do not grow with the data: the first run, every run's start, and `--help`."""

import os
import statistics
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from unittest.mock import patch

from measure import Cost, command_cost, python_cost, report, yardstick
from scale_inputs import SIZES, on_plates, random_conditions

import isobole
from isobole.simulation.examples import EXAMPLES

_TRIES = 5


@contextmanager
def _as_installed():
    """A folder to work in. An install has Python's bytecode, which a checkout may lack."""
    python_cost("-m", "compileall", "-q", Path(isobole.__file__).parent)
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def _median(run, tries=_TRIES) -> Cost:
    """`run` takes the number of the try."""
    return Cost(*map(statistics.median, zip(*map(run, range(tries)), strict=True)))


def _first_run(folder, number, *arguments) -> Cost:
    with patch.dict(os.environ, NUMBA_CACHE_DIR=str(folder / f"kernels-{number}")):
        return command_cost(*arguments, "-o", folder / f"first-{number}" / "out.csv")


def _report_wall(figure, cost, target=""):
    report(f"{figure}, seconds by the clock", cost.wall_seconds)
    report(f"{figure}, yardsticks by the clock", cost.wall_seconds / yardstick(), target)
    report(f"{figure}, CPU seconds", cost.cpu_seconds)


def _report_cpu(figure, cost, target=""):
    report(f"{figure}, seconds by the clock", cost.wall_seconds)
    report(f"{figure}, yardsticks of CPU time", cost.yardsticks, target)


def _measured(folder, size):
    (drugs, samples), path = SIZES[size].library, folder / f"{size}.csv"
    lab = isobole.SimulatedLab(drugs=drugs, samples=samples, controls=1, doses=2)
    on_plates(lab, random_conditions(lab, SIZES[size].wells)).write_csv(path)
    return path


def first_runs():
    """Needs idle cores."""
    with _as_installed() as folder:
        [matrix] = EXAMPLES["matrix"].write(folder)
        for name, target, *arguments in (
            ("one matrix", "3.5", "analyze", matrix),
            ("one matrix on one core", "", "analyze", matrix, "--jobs", 1),
            ("`hits` of 1,000 wells", "", "hits", _measured(folder, "small")),
        ):
            own = Path(tempfile.mkdtemp(dir=folder))
            cost = _median(lambda n, own=own, given=arguments: _first_run(own, n, *given), 3)
            _report_wall(f"{name}, nothing compiled", cost, target)


def one_matrix():
    with _as_installed() as folder:
        analyze = partial(command_cost, "analyze", *EXAMPLES["matrix"].write(folder), "-o")
        analyze(folder / "compiling")
        _report_cpu("one matrix", _median(lambda n: analyze(folder / str(n))), "0.4")


def kept_fit():
    with _as_installed() as folder, patch.dict(os.environ, ISOBOLE_CACHE=str(folder)):
        hits = partial(command_cost, "hits", _measured(folder, "small"), "-o", folder / "hits.csv")
        hits()
        _report_cpu("`hits` of 1,000 wells from a kept fit", _median(lambda _: hits()), "0.5")


def helps():
    with _as_installed():
        for words in (["--help"], *([name, "--help"] for name in ("analyze", "hits", "plan"))):
            cost = _median(lambda _, words=words: command_cost(*words))
            report(f"`isobole {' '.join(words)}`, CPU seconds", cost.cpu_seconds)


BENCHMARKS = [first_runs, one_matrix, kept_fit, helps]
