"""What a user can say about how to read files, and the protocol for their own reader."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Protocol

from isobole.errors import InputError
from isobole.options import About
from isobole.remedies import Option

if TYPE_CHECKING:  # The command builds its options from this module, and must start quickly.
    from isobole.wells.schema import Frame

FilePath = str | PathLike[str]

_SCALES = "fraction-viability, percent-viability, fraction-inhibition or percent-inhibition"


class Reader(Protocol):
    """Reads a format that isobole does not know."""

    def recognises(self, path: Path) -> bool:
        """Whether the file is in this format. It is asked of every file, so be quick."""

    def read(self, path: Path) -> "Frame":
        """A table of wells or pairs, a plate map, or `plate, well, read, signal`."""


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The keyword options of `read_wells`, `read_measured` and `convert`."""

    columns: Annotated[
        Mapping[str, str | Sequence[str]],
        About("Name a column, as in drug1=Agent. Several responses are replicates.", "NAME=HEADER"),
    ] = field(default_factory=dict)
    scale: Annotated[str | None, About(f"What the response is: {_SCALES}.", "KIND")] = None
    dose_unit: Annotated[str | None, About("The unit of doses that state none.", "UNIT")] = None
    sample_name: Annotated[str | None, About("The sample of files that name none.", "NAME")] = None
    plate_map: Annotated[
        FilePath | Sequence[FilePath],
        About("What each well of the plate reads holds.", "FILE", typed=list[Path]),
    ] = ()
    negative_control: Annotated[
        str | Sequence[str],
        About("The plate map's name for untreated wells.", "NAME", typed=list[str]),
    ] = ()
    positive_control: Annotated[
        str | Sequence[str], About("Its name for dead or blank wells.", "NAME", typed=list[str])
    ] = ()
    read: Annotated[str | None, About("The read to use where a plate has several.", "NAME")] = None
    sheet: Annotated[str | None, About("Read only this sheet.", "NAME")] = None
    decimal: Annotated[
        str | None, About("The decimal mark, where it is unclear.", "point|comma")
    ] = None
    reader: Annotated[
        Reader | str | None,
        About("The installed reader to use for your own format.", "NAME", typed=str),
    ] = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, "point", "comma"):
            raise InputError(Option("decimal"), f" is point or comma, not {self.decimal!r}.")

    @property
    def headers(self) -> list[str]:
        """The headers named in `columns`."""
        return [header for given in self.columns.values() for header in several(given)]


def column(name: str, header: str = "HEADER") -> Option:
    """The remedy of naming a column."""
    return Option("columns", {name: header})


def several(given: FilePath | Sequence[FilePath]) -> list[str]:
    """An option that takes one value or several, as a list."""
    return [str(given)] if isinstance(given, str | PathLike) else list(map(str, given))


def as_list(given: object) -> list[Any]:
    """Like `several`, for values of any kind, which stay as they are."""
    return list(given) if isinstance(given, Sequence) and not isinstance(given, str) else [given]
