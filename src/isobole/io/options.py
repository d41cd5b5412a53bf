"""What a user can say about how to read files, and the protocol for their own reader."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Protocol

from isobole.errors import InputError, unknown
from isobole.io.reading import Reading
from isobole.options import About
from isobole.remedies import Option

if TYPE_CHECKING:  # The command builds its options from this module, and must start quickly.
    from isobole.wells.schema import Frame

FilePath = str | PathLike[str]
Files = FilePath | Sequence[FilePath]

_SCALES = (
    *("fraction-viability", "percent-viability", "fraction-inhibition", "percent-inhibition"),
    *("raw", "fold-change", "by-sample"),
)
_SCALE = f"What the response is: {', '.join(_SCALES[:-1])} or {_SCALES[-1]}."
_NOT_SAVED = ("plate_map", "reading")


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
    scale: Annotated[str | None, About(_SCALE, "KIND", choices=_SCALES)] = None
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
    drug_names: Annotated[
        Sequence[str],
        About("The drugs of files that name none, rows first.", "A,B", None, list[str], True),
    ] = ()
    lowest_dose: Annotated[
        str | None, About("Whether each drug's lowest dose stands for no drug.", "vehicle|drug")
    ] = None
    time: Annotated[
        str | float | None,
        About(
            "Of wells that were read many times: the hours after dosing, auc for the area under "
            "the curve, or all.",
            "HOURS|auc|all",
            "the last scan",
            str,
        ),
    ] = None
    dosed_at: Annotated[
        str | float | None,
        About("The hours from an imager's first scan to dosing.", "HOURS", typed=str),
    ] = None
    reading: Annotated[
        FilePath | Reading | None,
        About("Read as a saved reading.toml says. Other options come first.", "FILE", typed=Path),
    ] = None

    def __post_init__(self) -> None:
        for name in ("time", "dosed_at"):  # As text, 0 counts as given, and can be saved.
            if isinstance(hours := getattr(self, name), int | float):
                object.__setattr__(self, name, f"{hours:g}")
        if self.reading is not None:
            self._take(self._saved())
        for name, values in (("decimal", "point comma"), ("lowest_dose", "vehicle drug")):
            if (value := getattr(self, name)) not in (None, *values.split()):
                raise InputError(Option(name), f" is {' or '.join(values.split())}, not {value!r}.")

    def _saved(self) -> Reading:
        given = self.reading or Reading()
        return given if isinstance(given, Reading) else Reading.load(fspath(given))

    def _take(self, saved: Reading) -> None:
        known = [one.name for one in fields(ReadOptions) if one.name != "reading"]
        for name, value in saved.options.items():
            if name not in known:
                raise unknown("option of a reading called", name, known)
            if not _fits(value, getattr(ReadOptions(), name)):
                raise InputError(f"In the saved reading, {name} cannot be {value!r}.")
            if name == "columns":
                own = {n: h for n, h in value.items() if set(several(h)).isdisjoint(self.headers)}
                object.__setattr__(self, name, own | dict(self.columns))
            elif not getattr(self, name) and (name, value) != ("scale", saved.settled_scale):
                object.__setattr__(self, name, value)

    @property
    def expected_scale(self) -> str | None:
        """The scale that a saved reading found for itself. New evidence may question it."""
        saved = self._saved()
        return saved.settled_scale if saved.options.get("scale") == saved.settled_scale else None

    def given(self) -> dict[str, Any]:
        """What a Reading keeps: the options that are set, and say how and not what to read."""
        values = {one.name: getattr(self, one.name) for one in fields(ReadOptions)}
        values["reader"] = self.reader if isinstance(self.reader, str) else None
        return {name: value for name, value in values.items() if value and name not in _NOT_SAVED}

    def naming(self, name: str, *headers: str) -> dict[str, object]:
        """The answer that adds these columns to those already named."""
        named = [*several(self.columns.get(name, ())), *headers]
        return {"columns": {**self.columns, name: named[0] if len(named) == 1 else named}}

    @property
    def headers(self) -> list[str]:
        """The headers named in `columns`."""
        return [header for given in self.columns.values() for header in several(given)]


def _fits(value: object, default: object) -> bool:
    if isinstance(default, Mapping):
        return isinstance(value, Mapping) and all(_fits(one, ()) for one in value.values())
    texts = value if default == () and isinstance(value, list | tuple) else [value]
    return all(isinstance(text, str) for text in texts)


def column(name: str, header: str = "HEADER") -> Option:
    """The remedy of naming a column."""
    return Option("columns", {name: header})


def several(given: FilePath | Sequence[FilePath]) -> list[str]:
    """An option that takes one value or several, as a list."""
    return [str(given)] if isinstance(given, str | PathLike) else list(map(str, given))


def as_list(given: object) -> list[Any]:
    """Like `several`, for values of any kind, which stay as they are."""
    return list(given) if isinstance(given, Sequence) and not isinstance(given, str) else [given]
