"""The user's files and campaigns, for code that needs no `Screen` and none of its imports."""

from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from isobole.campaign.store import is_campaign
from isobole.io.read import FilePath, files_in
from isobole.options import About

if TYPE_CHECKING:
    from isobole.campaign.measured import Measured

FILES = About("Tables, plate reads or a campaign's folder.", "FILE...", typed=list[Path])


def opened_campaign(folder: FilePath) -> "Measured":
    from isobole.campaign.measured import Measured  # Files need none of its many imports.

    return Measured.in_folder(folder)


def input_files(given: object) -> Iterator[Path]:
    """The user's own files among `given`, which may hold anything, in lists at any depth."""
    if isinstance(given, list | tuple):
        for one in given:
            yield from input_files(one)
    elif isinstance(given, str | PathLike) and not is_campaign(given):
        yield from files_in(given)
