"""Opening a file by what it holds, not by how its name ends."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from isobole.errors import InputError, located
from isobole.io import limits
from isobole.io.cells.sheets import FrameSheet, Sheet, TextSheet
from isobole.io.cells.workbooks import excel_sheets, xml_sheets
from isobole.io.disk import why_unreadable

HDF5 = b"\x89HDF"


@contextmanager
def reading(place: object) -> Iterator[None]:
    """Name the file in any error, and turn the system's and Polars' errors into the user's."""
    with located(place):
        try:
            yield
        except OSError as error:
            raise InputError(why_unreadable(error, Path(error.filename or ""))) from None
        except pl.exceptions.PolarsError as error:
            cause = str(error).splitlines()[0]
            raise InputError(f"The file cannot be read ({cause}). Save it again.") from None


def signature(path: Path) -> bytes:
    """The first bytes of a file that is within the size limit."""
    if path.is_dir():
        raise InputError("This is a folder. Give the name of a file.")
    limits.FILE_BYTES.check(path.stat().st_size)
    with path.open("rb") as file:
        return file.read(8)


def open_sheets(path: Path, only: str | None = None) -> list[Sheet]:
    """The sheets of a file that hold anything. Text and Parquet files have one."""
    start = signature(path)
    sheets: list[Sheet]
    if start.startswith(b"PAR1"):
        limits.ROWS.check(pl.scan_parquet(path, glob=False).select(pl.len()).collect().item())
        sheets = [FrameSheet(path, pl.read_parquet(path, glob=False))]
    elif start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        sheets = excel_sheets(path, only)
    elif start.removeprefix(b"\xef\xbb\xbf").startswith(b"<?xml"):
        sheets = xml_sheets(path, only)
    elif start.startswith((b"\x1f\x8b", b"BZh9")):
        raise InputError("The file is compressed. Unpack it first.")
    else:
        sheets = [TextSheet(path)]
    if not (sheets := [sheet for sheet in sheets if any(map(any, sheet.head))]):
        raise InputError("The file is empty. Export it again.")
    return sheets


def sheets_if_any(path: Path) -> list[Sheet]:
    """For a look at what a file is. An HDF5 file has none."""
    with reading(path):
        return [] if signature(path).startswith(HDF5) else open_sheets(path)
