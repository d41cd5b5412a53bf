import csv
import re
import shlex
import sys
from itertools import count

import polars as pl
import pytest

from isobole import Campaign, SimulatedLab
from isobole.simulation.bench import Bench, drug_sheet, sample_sheet

QUICK = {"model": "bliss", "strategy": "random", "samples": 2, "plates_per_sample": 1}


@pytest.fixture
def lab():
    return SimulatedLab(drugs=16, samples=3, synergies=2, seed=5)


@pytest.fixture
def start(lab, tmp_path):
    """Start a campaign whose rounds need no sampler."""

    def started(name="campaign", drugs=None, rounds=None, **settings):
        return Campaign.init(
            tmp_path / name,
            drugs=drug_sheet(lab) if drugs is None else drugs,
            samples=sample_sheet(lab),
            settings={"rounds": QUICK | (rounds or {}), **settings},
        )

    return started


@pytest.fixture
def run(lab, tmp_path):
    """Run a plan at the bench. Gives the Echo's report, then the reader's files."""
    bench = Bench(lab)
    return lambda plan, faults=None: bench.run(plan.folder, tmp_path / "lab", faults)


@pytest.fixture
def conditions():
    """The distinct combinations of a table of wells, whichever way round their drugs are."""

    def distinct(wells):
        rows = wells.filter(pl.col("drug2").is_not_null())
        rows = rows.select("sample", "drug1", "dose1", "drug2", "dose2").rows()
        return {(sample, frozenset([(a, x), (b, y)])) for sample, a, x, b, y in rows}

    return distinct


@pytest.fixture
def sheet(tmp_path):
    numbers = count(1)

    def saved(text):
        path = tmp_path / f"sheet-{next(numbers)}.csv"
        path.write_text(text, "utf-8")
        return path

    return saved


@pytest.fixture
def rows():
    def read(path):
        with path.open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    return read


@pytest.fixture
def paste(command):
    """Run the first command that a text prints, as a shell would split it."""

    def pasted(text):
        line = re.search("`isobole (.*?)`", text)[1]
        if sys.platform == "win32":  # Its shells keep a backslash.
            line = line.replace("\\", "\\\\")
        outcome = command(*shlex.split(line))
        assert outcome.status == 0, outcome.err
        return outcome

    return pasted
