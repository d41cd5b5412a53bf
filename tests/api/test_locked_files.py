"""A result that cannot be written is refused before the work, and nothing is lost."""

import errno
import sys
from pathlib import Path

import polars as pl
import pytest

import isobole

TABLE = pl.DataFrame({"a": [1]})


def test_a_file_that_is_held_for_a_moment_is_still_replaced(tmp_path, monkeypatch):
    replace, refusals = Path.replace, [PermissionError(errno.EACCES, "Access is denied")] * 2

    def held(source, target):
        if refusals:
            raise refusals.pop()
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", held)
    isobole.write_table(TABLE, tmp_path / "table.csv")
    assert [path.name for path in tmp_path.iterdir()] == ["table.csv"]


@pytest.mark.skipif(sys.platform != "win32", reason="Only Windows locks an open file.")
def test_a_workbook_that_is_open_stops_the_command_and_is_left_whole(command, small_lab, tmp_path):
    import _winapi

    small_lab.wells.write_parquet(tmp_path / "wells.parquet")
    (tmp_path / "results.xlsx").write_text("earlier")
    share_reading = 1  # As Excel does.
    handle = _winapi.CreateFile(
        str(tmp_path / "results.xlsx"),
        _winapi.GENERIC_READ,
        share_reading,
        0,
        _winapi.OPEN_EXISTING,
        0,
        0,
    )
    outcome = command("qc", tmp_path / "wells.parquet", "-o", tmp_path)
    _winapi.CloseHandle(handle)
    assert (outcome.status, "close it" in outcome.err) == (2, True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["results.xlsx", "wells.parquet"]
    assert (tmp_path / "results.xlsx").read_text() == "earlier"
    assert command("qc", tmp_path / "wells.parquet", "-o", tmp_path).status == 0


def test_a_name_that_is_too_long_is_explained(tmp_path):
    with pytest.raises(isobole.InputError, match="too long"):
        isobole.write_table(TABLE, tmp_path / f"{'x' * 300}.csv")
    assert not list(tmp_path.iterdir())


def test_an_output_that_cannot_be_made_is_refused_before_the_input_is_read(command, tmp_path):
    (tmp_path / "file").touch()
    outcome = command("analyze", tmp_path / "absent.csv", "-o", tmp_path / "file" / "results")
    assert (outcome.status, "cannot be written" in outcome.err) == (2, True)
