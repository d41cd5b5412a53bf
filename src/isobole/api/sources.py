"""What a user may give as measurements: a frame, files, or a campaign's folder."""

from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeGuard

import polars as pl

from isobole.campaign.store import RECORD_FILE, load
from isobole.io.read import FilePath, Source, files_in, measured_in, wells_in

if TYPE_CHECKING:
    from isobole.campaign.measured import Measured


def read_measured(source: Source, **options: Any) -> pl.DataFrame:
    """A table of wells or, where there is a `value` and no dose, of one number a pair."""
    return measured_in(with_campaigns_opened(source), **options)


def read_wells(source: Source, **options: Any) -> pl.DataFrame:
    """The table of wells in a frame, a file, a folder, a campaign or several of them."""
    return wells_in(with_campaigns_opened(source), **options)


def with_campaigns_opened(source: Source) -> Any:
    """`source`, with each campaign's folder replaced by its wells as they stand now."""
    if isinstance(source, list | tuple):
        return [with_campaigns_opened(one) for one in source]
    return opened(source).table() if is_campaign(source) else source


def is_campaign(given: object) -> TypeGuard[FilePath]:
    return isinstance(given, str | PathLike) and Path(given, RECORD_FILE).is_file()


def opened(folder: FilePath) -> "Measured":
    from isobole.campaign.measured import Measured
    from isobole.campaign.record import Record

    return Measured(Record(Path(folder), load(Path(folder))))


def input_files(given: object) -> Iterator[Path]:
    """The user's own files among `given`, which may hold anything, in lists at any depth."""
    if isinstance(given, list | tuple):
        for one in given:
            yield from input_files(one)
    elif isinstance(given, str | PathLike) and not is_campaign(given):
        yield from files_in(given)
