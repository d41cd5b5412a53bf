"""The sheets and screens that `init` and `add` are given, as files that a campaign can keep."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from isobole.campaign import library
from isobole.campaign.measured import Measured
from isobole.campaign.record import Record
from isobole.campaign.store import RECORD_FILE, Change, is_campaign, load
from isobole.errors import InputError
from isobole.io.options import FilePath, as_list
from isobole.io.write import write_table
from isobole.remedies import Command, Option
from isobole.wells.checks import as_polars
from isobole.wells.schema import Frame

Sheet = Frame | FilePath
Files = FilePath | Sequence[FilePath]


def own_sheet(folder: Path, kind: str, given: Sheet | None) -> Sheet:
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
    change: Change, record: Record, drugs: Sheet | None, samples: Sheet | None
) -> list[str]:
    lines = []
    with TemporaryDirectory() as scratch:
        for name, given, register in (
            ("drugs.parquet", drugs, library.register_drugs),
            ("samples.parquet", samples, library.register_samples),
        ):
            if given is not None:
                lines += register(change, record, Path(_as_files(given, Path(scratch, name))))
    return lines


def screen_files(folder: Path, screen: Frame | Files, scratch: Path) -> list[FilePath]:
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
    return files
