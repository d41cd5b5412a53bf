import os
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

from isobole.cli import main

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _no_cache():
    """A kept fit would make two runs agree for nothing, and none belongs in the user's folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ISOBOLE_CACHE", os.devnull)
        yield


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("needs the public screens in ../shared/data")
    return SHARED_DATA


class SmallLab(NamedTuple):
    lab: object
    wells: object
    measured: object
    unmeasured: object


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def command(monkeypatch, capsys):
    """Run `isobole ARGUMENTS...` in this process."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["isobole", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return Outcome(stopped.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def small_lab():
    """Ten drugs at three doses on four samples: the lab, all its wells, and two thirds of them."""
    from isobole import SimulatedLab

    lab = SimulatedLab(drugs=10, samples=4, synergies=1, seed=3)
    wells = lab.measure(lab.conditions()).sample(fraction=1, shuffle=True, seed=0)
    return SmallLab(lab, wells, wells[:1100], wells[1100:])
