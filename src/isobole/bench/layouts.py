"""Where on a plate things go. A treatment is its row in the round's recipes, counted from 1."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.random import Generator

from isobole.bench.setup import Setup
from isobole.errors import InputError
from isobole.numerics.arrays import Integers
from isobole.wells.addresses import well_names
from isobole.wells.schema import EMPTY, NEGATIVE, POSITIVE, TREATED

CHOSEN, FORCED, SINGLE, REFERENCE = "chosen", "forced", "single agent", "reference"
MATRIX, SHAM = "matrix", "sham"

_GOLDEN = (5**0.5 - 1) / 2


class Well(NamedTuple):
    first: int = 0
    second: int = 0
    purpose: str | None = None
    role: str = TREATED
    block: str | None = None


@dataclass
class Plate:
    sample: str
    wells: dict[tuple[int, int], Well] = field(default_factory=dict)
    replicate: int = 1


def usable_places(setup: Setup) -> tuple[range, range]:
    shape, edge = setup.plate.shape, setup.plate.edge
    return range(1 + edge, 1 + shape.rows - edge), range(1 + edge, 1 + shape.columns - edge)


class FreeLayout:
    """Controls in fixed places, spread over the plate, and everything else at random."""

    def __init__(self, setup: Setup) -> None:
        rows, columns = usable_places(setup)
        controls = setup.controls
        roles = _interleaved(controls.negative, controls.positive)
        places = [(row, column) for row in rows for column in columns]
        if 2 * len(roles) + controls.reference > len(places):
            raise InputError(
                f"{len(roles)} controls are too many for the {len(places)} wells inside the "
                "plate's edge. Lower negative, positive or edge in the settings."
            )
        self._controls: dict[tuple[int, int], Well] = {}
        free = set(places)
        for number, role in enumerate(roles):
            down, across = (number + 0.5) / len(roles), (0.1 + number * _GOLDEN) % 1
            row, column = rows[0] - 0.5 + down * len(rows), columns[0] - 0.5 + across * len(columns)
            place = min(free, key=lambda p: ((p[0] - row) ** 2 + (p[1] - column) ** 2, p))
            self._controls[place] = Well(role=role)
            # No control faces another, so a plate turned by 180 degrees shows none in their places.
            free -= {place, (rows[0] + rows[-1] - place[0], columns[0] + columns[-1] - place[1])}
        self._places = [place for place in places if place not in self._controls]

    @property
    def room(self) -> int:
        return len(self._places)

    def plate(self, sample: str, wells: Sequence[Well], rng: Generator, replicate: int) -> Plate:
        places = (self._places[n] for n in rng.permutation(self.room))
        return Plate(sample, self._controls | dict(zip(places, wells, strict=False)), replicate)


class StampedLayout:
    """The last row and the third column from the right get solvent, which gives single agents.

    The last two columns hold the controls. On 384 wells that leaves 15 x 21 combinations.
    """

    def __init__(self, setup: Setup) -> None:
        self._rows, self._columns = usable_places(setup)
        self.shape = len(self._rows) - 1, len(self._columns) - 3
        if min(self.shape) < 2:
            raise InputError(
                "There is no room to stamp inside this edge. Lower it in the settings."
            )

    def plate(self, sample: str, rows: Integers, columns: Integers, replicate: int) -> Plate:
        down = dict(zip(self._rows, rows.tolist(), strict=False)) | {self._rows[-1]: 0}
        across = dict(zip(self._columns, columns.tolist(), strict=False)) | {self._columns[-3]: 0}
        wells = {
            (row, column): Well(first, second, CHOSEN if first and second else SINGLE)
            for row, first in down.items()
            for column, second in across.items()
            if first or second
        }
        for column, role in zip(self._columns[-2:], (NEGATIVE, POSITIVE), strict=True):
            wells |= {(row, column): Well(role=role) for row in self._rows[:-1]}
        return Plate(sample, wells, replicate)


def placed_wells(plates: Sequence[Plate], barcodes: Sequence[str], setup: Setup) -> pl.DataFrame:
    """Every well of every plate, empty ones too."""
    shape, empty = setup.plate.shape, Well(role=EMPTY)
    rows = [
        (
            barcode,
            plate.sample,
            plate.replicate,
            row,
            column,
            *plate.wells.get((row, column), empty),
        )
        for plate, barcode in zip(plates, barcodes, strict=True)
        for row in range(1, shape.rows + 1)
        for column in range(1, shape.columns + 1)
    ]
    schema = dict.fromkeys(
        ("plate", "sample", "replicate", "row", "column", *Well._fields), pl.String
    )
    numbers = dict.fromkeys(("replicate", "row", "column", "first", "second"), pl.Int64)
    return pl.DataFrame(rows, schema | numbers, orient="row").with_columns(well_names())


def _interleaved(negative: int, positive: int) -> list[str]:
    shares = np.append(
        (np.arange(negative) + 0.5) / negative, (np.arange(positive) + 0.5) / positive
    )
    return [NEGATIVE if n < negative else POSITIVE for n in np.argsort(shares, kind="stable")]
