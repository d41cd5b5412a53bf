"""The options, shared by every command, that say how to read the user's files."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from isobole.errors import InputError

if TYPE_CHECKING:
    import polars as pl

_SCALES = "fraction-viability, percent-viability, fraction-inhibition or percent-inhibition."


@dataclass
class Reading:
    """A command takes `reading: Reading` under `@with_option_groups`."""

    plate_map: Annotated[
        list[Path] | None, Option(metavar="FILE", help="What each well of the plate reads holds.")
    ] = None
    column: Annotated[
        list[str] | None, Option(metavar="NAME=HEADER", help="Name a column, as in drug1=Agent.")
    ] = None
    scale: Annotated[
        str | None, Option(metavar="KIND", help=f"What the response is: {_SCALES}")
    ] = None
    dose_unit: Annotated[
        str | None, Option(metavar="UNIT", help="The unit of doses that state none.")
    ] = None
    sample_name: Annotated[
        str | None, Option(metavar="NAME", help="The sample of files that name none.")
    ] = None
    negative_control: Annotated[
        list[str] | None, Option(metavar="NAME", help="The plate map's name for untreated wells.")
    ] = None
    positive_control: Annotated[
        list[str] | None, Option(metavar="NAME", help="Its name for dead or blank wells.")
    ] = None
    read: Annotated[
        str | None, Option(metavar="NAME", help="The read to use where a plate has several.")
    ] = None
    sheet: Annotated[str | None, Option(metavar="NAME", help="Read only this sheet.")] = None
    decimal: Annotated[
        str | None, Option(metavar="point|comma", help="The decimal mark, where it is unclear.")
    ] = None
    reader: Annotated[
        str | None, Option(metavar="NAME", help="The installed reader to use for your own format.")
    ] = None

    def options(self) -> dict[str, Any]:
        """The library's keyword options."""
        given = {name: value for name, value in asdict(self).items() if value}
        columns: dict[str, list[str]] = {}
        for text in given.pop("column", ()):
            name, _, header = text.partition("=")
            if not header:
                raise InputError(f"--column takes NAME=HEADER, as in drug1=Agent, not {text!r}.")
            columns.setdefault(name.strip().lower(), []).append(header.strip())
        return given | {"columns": columns}

    def wells(self, files: Sequence[Path]) -> "pl.DataFrame":
        from isobole.api.sources import read_wells

        return read_wells(files, **self.options())

    def measured(self, files: Sequence[Path]) -> "pl.DataFrame":
        from isobole.api.sources import read_measured

        return read_measured(files, **self.options())

    def conditions(self, file: Path, *, doses: bool = True) -> "pl.DataFrame":
        from isobole.io.read import read_conditions

        return read_conditions(file, doses=doses, **self.options() | {"sheet": None})
