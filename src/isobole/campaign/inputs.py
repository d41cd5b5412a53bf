"""The sheets and screens that `init` and `add` are given, as files that a campaign can keep."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from isobole.campaign import library
from isobole.campaign.measured import Measured
from isobole.campaign.store import RECORD_FILE, Change, is_campaign, load
from isobole.errors import InputError, listed
from isobole.io.options import FilePath, Files, as_list
from isobole.io.read import files_in
from isobole.io.write import write_table
from isobole.notices import warn
from isobole.remedies import Command, Option
from isobole.wells.checks import as_polars
from isobole.wells.schema import Frame


def own_sheet(folder: Path, kind: str, given: Frame | FilePath | None) -> Frame | FilePath:
    if given is not None:
        return given
    if not (path := folder / f"{kind}.csv").is_file():
        if (folder / RECORD_FILE).is_file():
            load(folder)
            raise InputError(
                f"{folder} is a campaign already. Change it with ", Command("add", folder), "."
            )
        raise InputError(
            "Give ",
            *(Option(kind, "FILE"), ". "),
            Command("init", folder, templates=True),
            " writes examples.",
        )
    return path


def _as_files(given: Any, scratch: Path) -> Any:
    """A frame is saved first, so that it has an original and a hash like any other input."""
    if hasattr(given, "to_dict"):
        write_table(as_polars(given), scratch)
        return scratch
    return given


def registered(
    change: Change,
    drugs: Frame | FilePath | None,
    samples: Frame | FilePath | None,
    decimal: str | None,
) -> list[str]:
    lines = []
    with TemporaryDirectory() as scratch:
        for kind, given in (("drug", drugs), ("sample", samples)):
            if given is not None:
                path = Path(_as_files(given, Path(scratch, f"{kind}s.parquet")))
                lines += library.register(change, kind, path, decimal)
    return lines


def files_to_add(files: Files) -> list[Path]:
    """A folder stands for the files directly in it."""
    folders = (path for path in map(Path, as_list(files)) if path.is_dir())
    given = {Path(one).resolve() for one in as_list(files)}
    inner = [one for path in folders for one in sorted(path.iterdir()) if one.is_dir()]
    if left := [p for p in inner if p.resolve() not in given and not p.name.startswith(".")]:
        warn("subfolders", f"Did not look inside {listed(left)}. Name those folders to add them.")
    return list(files_in(files)) if files else []


def screen_files(folder: Path, screen: Frame | Files, scratch: Path) -> list[Path]:
    """Another campaign comes as a table of its wells, with their exposure."""
    files = []
    for number, given in enumerate(as_list(screen), 1):
        if not is_campaign(given):
            files.append(_as_files(given, scratch / f"screen-{number}.parquet"))
            continue
        if folder.samefile(given):
            raise InputError(f"{given} is this campaign. Give another one as the screen.")
        other = Measured.in_folder(given)
        hours = other.record.settings.plate.exposure_hours
        wells = other.table().with_columns(duration=pl.lit(f"{hours:g} h"))
        files.append(_as_files(wells, scratch / f"campaign-{number}.parquet"))
    return list(files_in(files))
