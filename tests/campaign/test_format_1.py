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
from isobole.campaign.measured import Measured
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


def test_it_keeps_its_defaults(old):
    path = old.folder / "settings.toml"
    path.write_text(path.read_text("utf-8").replace('rank_by = ""', ""), "utf-8")
    old.exclude(plate="UQY0001", row="D", reason="a change by this version")
    rounds = Measured.in_folder(old.folder).record.settings.rounds
    assert (rounds.goal, rounds.ranking) == ("map", None)


def test_its_transfer_report_is_known_again(old):
    originals = (old.folder / "originals").glob("*.csv")
    assert old.add(sorted(originals)).change is None


def test_a_mended_undo_is_pointed_out_until_the_next_change(old, tmp_path):
    assert not old.status().notices
    campaign = Campaign(tmp_path / "undone_stock")
    status = campaign.status()
    assert "Drug-01 has stock 10 mM, not 1 mM" in str(status.notices[0])
    assert set(status.drugs["stock"]) == {"10 mM"}
    assert "undo-mended" in [notice.kind for notice in campaign.plan().notices]
    assert not campaign.status().notices
