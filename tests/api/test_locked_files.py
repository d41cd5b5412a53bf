"""A result that cannot be written is refused before the work, and nothing is lost."""

import errno
import sys
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import polars as pl
import pytest

import isobole
from isobole.io import disk
from isobole.simulation.bench import drug_sheet, sample_sheet

TABLE = pl.DataFrame({"a": [1]})

on_windows = pytest.mark.skipif(sys.platform != "win32", reason="Only Windows refuses this.")


def test_a_file_that_is_held_for_a_moment_is_still_replaced(tmp_path, monkeypatch):
    replace, refusals = Path.replace, [PermissionError(errno.EACCES, "Access is denied")] * 2

    def refusing(source, target):
        if refusals:
            raise refusals.pop()
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", refusing)
    isobole.write_table(TABLE, tmp_path / "table.csv")
    assert [path.name for path in tmp_path.iterdir()] == ["table.csv"]


@contextmanager
def held(path, *, readable=True):
    """Open as Excel has it. With AutoSave on, others may not even read it."""
    import _winapi

    access, sharing = _winapi.GENERIC_READ, int(readable)
    handle = _winapi.CreateFile(str(path), access, sharing, 0, _winapi.OPEN_EXISTING, 0, 0)
    try:
        yield
    finally:
        _winapi.CloseHandle(handle)


@pytest.fixture
def campaign(small_lab, tmp_path):
    rounds = {"model": "bliss", "strategy": "random", "samples": 2, "plates_per_sample": 1}
    sheets = {"drugs": drug_sheet(small_lab.lab), "samples": sample_sheet(small_lab.lab)}
    return isobole.Campaign.init(tmp_path / "campaign", **sheets, settings={"rounds": rounds})


@on_windows
def test_a_workbook_that_is_open_stops_the_command_and_is_left_whole(command, small_lab, tmp_path):
    small_lab.wells.write_parquet(tmp_path / "wells.parquet")
    (tmp_path / "results.xlsx").write_text("earlier")
    with held(tmp_path / "results.xlsx"):
        outcome = command("qc", tmp_path / "wells.parquet", "-o", tmp_path)
    assert (outcome.status, "close it" in outcome.err) == (2, True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["results.xlsx", "wells.parquet"]
    assert (tmp_path / "results.xlsx").read_text() == "earlier"
    assert command("qc", tmp_path / "wells.parquet", "-o", tmp_path).status == 0


@on_windows
@pytest.mark.parametrize("name", ["wells.xlsx", "wells.csv"])
def test_an_input_that_is_open_is_read_if_it_can_be(small_lab, tmp_path, name):
    isobole.write_table(small_lab.wells, path := tmp_path / name)
    with held(path):
        assert len(isobole.read_wells(path)) == len(small_lab.wells)
    with held(path, readable=False), pytest.raises(isobole.InputError, match="close it"):
        isobole.read_wells(path)


@on_windows
def test_a_pick_list_that_is_open_is_rewritten_by_the_next_command(campaign):
    plan = campaign.plan(barcodes=["板1", "板2"])
    with held(picks := plan.folder / "pick_list.csv"):
        assert "out of date" in str(campaign.cancel("板1").notices)
        assert "板1" in picks.read_text("utf-8")
    assert not campaign.status().notices
    assert "板1" not in picks.read_text("utf-8")
    assert [path.name for path in (plan.folder / "by_plate").iterdir()] == ["板2.csv"]


@on_windows
def test_a_record_that_is_held_is_left_as_it_was(campaign):
    with held(campaign.folder / "record.sqlite"), pytest.raises(isobole.InputError, match="open"):
        campaign.plan()
    assert campaign.plan().round == 1


@on_windows
@pytest.mark.parametrize("name", ["what?.csv", "24h:48h.csv", "NUL.csv", "con/table.csv"])
def test_a_name_that_windows_forbids_is_refused_before_the_work(command, tmp_path, name):
    outcome = command("convert", tmp_path / "absent.csv", "-o", tmp_path / name)
    assert (outcome.status, "Windows forbids" in outcome.err) == (2, True)
    assert not list(tmp_path.iterdir())


@pytest.fixture
def read_only(tmp_path):
    modes = {}

    def mark(*paths):
        for path in paths:
            modes[path] = path.stat().st_mode
            path.chmod(modes[path] & 0o555)
        with suppress(PermissionError), next(filter(Path.is_file, paths)).open("ab"):
            pytest.skip("This user may write to any file.")

    yield mark
    for path, mode in modes.items():
        path.chmod(mode)


def test_a_result_that_is_read_only_is_left_whole(read_only, tmp_path):
    (path := tmp_path / "table.csv").write_text("earlier")
    read_only(path)
    with pytest.raises(isobole.InputError, match="read-only"):
        isobole.write_table(TABLE, path)
    assert path.read_text() == "earlier"


def test_a_campaign_that_is_read_only_can_be_looked_at_and_not_changed(read_only, campaign):
    campaign.plan()
    read_only(campaign.folder, *campaign.folder.rglob("*"))
    with pytest.raises(isobole.InputError, match=r"stays as it was.*read-only"):
        campaign.cancel(round=1)
    assert set(campaign.status().plates["state"]) == {"pending"}


def test_a_campaign_whose_paths_windows_finds_too_long_says_so(campaign, monkeypatch):
    """Without long paths turned on, Windows says that such a file is missing."""

    def missing(path, _):
        raise FileNotFoundError(errno.ENOENT, "No such file or directory", str(path))

    with monkeypatch.context() as windows:
        windows.setattr(disk, "sys", SimpleNamespace(platform="win32"))
        windows.setattr(disk, "_LONGEST_ON_WINDOWS", len(str(campaign.folder)) + 40)
        windows.setattr(Path, "write_bytes", missing)
        with pytest.raises(isobole.InputError, match=r"stays as it was.*too long"):
            campaign.plan()
    assert campaign.plan().round == 1


def test_what_a_system_or_a_sync_program_leaves_in_a_folder_is_no_input(small_lab, tmp_path):
    small_lab.wells.write_csv(tmp_path / "wells.csv")
    for name in ("desktop.ini", "Thumbs.db", "~$wells.xlsx", ".DS_Store"):
        (tmp_path / name).write_text("[.ShellClassInfo]")
    assert len(isobole.read_wells(tmp_path)) == len(small_lab.wells)


def test_a_name_that_is_too_long_is_explained(tmp_path):
    with pytest.raises(isobole.InputError, match="too long"):
        isobole.write_table(TABLE, tmp_path / f"{'x' * 300}.csv")
    assert not list(tmp_path.iterdir())


def test_an_output_that_cannot_be_made_is_refused_before_the_input_is_read(command, tmp_path):
    (tmp_path / "file").touch()
    outcome = command("analyze", tmp_path / "absent.csv", "-o", tmp_path / "file" / "results")
    assert (outcome.status, "cannot be written" in outcome.err) == (2, True)
