"""What a sheet can hold. `assembly` puts the parts of all files together."""

from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from isobole.io.scales import STANDARD, Scale


@dataclass(frozen=True)
class Origin:
    path: Path | None = None
    sheet: str = ""

    def __str__(self) -> str:
        if self.path is None:
            return "The frame"
        return f"{self.path}, sheet {self.sheet}" if self.sheet else str(self.path)

    @property
    def stem(self) -> str:
        return self.path.stem if self.path else ""


@dataclass
class _Table:
    origin: Origin
    table: pl.DataFrame


@dataclass
class Measured(_Table):
    """Wells with a response in `viability`, or with only a `signal`; or pairs with a `value`."""

    layout = "measurements"
    scale: Scale = STANDARD
    numbered_blocks: bool = False
    """Whether blocks are one matrix each, numbered within this file."""
    repeats: bool = False
    """Whether the file shows that blocks of the same drugs are of one sample."""


@dataclass(frozen=True, kw_only=True)
class Caption:
    """What a reader's file says of one read."""

    barcode: str = ""
    label: str = ""
    """The reader's own count, such as `Plate 1`, which is no barcode."""
    read: str = ""
    raw: bool | None = None
    """True where the reader marks it as raw, False where it is calculated."""
    time: str = ""
    """How long after dosing, as the file states it: `72 h`, or a bare number."""


@dataclass(frozen=True)
class PlateRead(Caption):
    """One read of one plate."""

    layout = "plate reads"
    origin: Origin
    wells: list[str]
    signals: pl.Series
    elapsed: float | None = None
    """An imager's hours since its first scan, which need not have been at dosing."""
    sample: str = ""


class PlateMap(_Table):
    """What each `well` holds. Without a `plate` column, it is the layout of every plate."""

    layout = "a plate map"


class Manifest(_Table):
    """gDR's list of `plate, sample, duration, template`."""

    layout = "a manifest"


@dataclass
class MapLayer:
    """One column of a plate map, drawn as a grid."""

    layout = "a plate map"
    origin: Origin
    header: str
    cells: dict[str, str] = field(default_factory=dict)
    plate: str = ""


@dataclass
class NcatsFile(_Table):
    """`responses`, `metadata` or `calc`."""

    layout = "an NCATS export"
    kind: str


Part = Measured | PlateRead | PlateMap | Manifest | MapLayer | NcatsFile
