"""Campaigns as version 0.1.0 (commit 4cc7753) wrote them, from the simulated lab.

In `format_1.zip`, `campaign` has two rounds of reads, two skipped transfers, a turned plate, an
exclusion, an undone exclusion and a pending round. `wells.csv` is what that version made of it.
`undone_stock` had a wrong stock added, its wells refilled, and the wrong stock undone.
"""

import shutil
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from isobole import Campaign, SimulatedLab
from isobole.simulation.bench import Bench


@pytest.fixture
def old(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format_1.zip"), tmp_path)
    return Campaign(tmp_path / "campaign")


def test_it_opens_whole_and_unchanged(old, tmp_path):
    expected, record = pl.read_csv(tmp_path / "wells.csv"), old.folder / "record.sqlite"
    before, status = record.read_bytes(), old.status()
    assert_frame_equal(old.wells().select(expected.columns), expected, abs_tol=1e-6)
    assert status.plates["state"].to_list() == ["measured"] * 4 + ["pending"] * 2
    assert status.conditions == {"measured": 251, "pending": 156, "candidates": 97}
    assert status.history.filter("undone")["change"].to_list() == [6]
    assert record.read_bytes() == before


def test_it_can_be_continued(old, tmp_path, conditions):
    bench = Bench(SimulatedLab(drugs=8, samples=2, synergies=1, seed=2), wells=96)
    added = old.add(bench.run(old.folder / "rounds" / "round-03", tmp_path / "reads"))
    assert added.plates["state"].to_list() == ["measured"] * 2
    old.undo(5)
    wells, plan = old.wells(), old.plan()
    assert wells.filter(plate="UQY0001")["well"].str.starts_with("C").sum() == 12
    assert plan.plates["plate"].to_list() == ["UQY0007", "UQY0008"]
    assert not conditions(plan.wells) & conditions(wells)
    assert plan.wells["dmso_percent"].max() == wells["dmso_percent"].max()
    assert old.report(jobs=1).is_file()
