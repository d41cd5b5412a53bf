"""Where on a plate things go. A treatment is its row in the round's recipes, counted from 1."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.random import Generator

from isobole.bench.setup import Setup
from isobole.errors import InputError
from isobole.numerics.arrays import Floats, Integers
from isobole.wells.addresses import well_names
from isobole.wells.schema import EMPTY, NEGATIVE, POSITIVE, TREATED

CHOSEN, FORCED, SINGLE, REFERENCE = "chosen", "forced", "single agent", "reference"
MATRIX, SHAM = "matrix", "sham"

Controls = Mapping[tuple[int, int], str]
"""The role of each control well, by its row and column."""

_CANDIDATES, _PATTERNS_KEPT = 12, 200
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


class Patterns:
    """Gives each plate controls in places of its own, so that a read shows which plate it is."""

    def __init__(self, setup: Setup, taken: Iterable[Controls] = ()) -> None:
        self._shape = setup.plate.shape
        self._taken = [self._signs(controls) for controls in taken]

    def most_distinct(self, candidates: Iterable[Controls]) -> Controls:
        """The one least like any before it, whichever way round that plate is put in."""
        options = list(candidates)
        signs = np.array([self._signs(controls) for controls in options])
        taken = np.array(self._taken[-_PATTERNS_KEPT:]).reshape(-1, self._shape.wells)
        alike = np.abs(signs @ np.concatenate([taken, taken[:, ::-1]]).T).max(axis=1, initial=0)
        self._taken.append(signs[alike.argmin()])
        return options[alike.argmin()]

    def _signs(self, controls: Controls) -> Floats:
        signs = np.zeros(self._shape)
        for (row, column), role in controls.items():
            if row <= self._shape.rows and column <= self._shape.columns:
                signs[row - 1, column - 1] = 1 if role == NEGATIVE else -1
        return signs.ravel()


class FreeLayout:
    """Controls spread evenly over the plate, and everything else at random."""

    def __init__(self, setup: Setup, patterns: Patterns) -> None:
        self._rows, self._columns = usable_places(setup)
        self._roles = _interleaved(setup.controls.negative, setup.controls.positive)
        self._places, self._patterns = list(product(self._rows, self._columns)), patterns
        self.room = len(self._places) - len(self._roles)
        if len(self._roles) + setup.controls.reference > self.room:
            raise InputError(
                f"{len(self._roles)} controls are too many for the {len(self._places)} wells "
                "inside the plate's edge. Lower negative, positive or edge in the settings."
            )

    def plate(self, sample: str, wells: Sequence[Well], rng: Generator, replicate: int) -> Plate:
        tried = [self._controls(rng) for _ in range(_CANDIDATES)]
        spread = list(map(self._quarters, tried))
        even = (one for one, n in zip(tried, spread, strict=True) if n == max(spread))
        controls = self._patterns.most_distinct(even)
        free = [place for place in self._places if place not in controls]
        treated = dict(zip((free[n] for n in rng.permutation(self.room)), wells, strict=False))
        return Plate(sample, _as_wells(controls) | treated, replicate)

    def _controls(self, rng: Generator) -> Controls:
        """A golden-ratio lattice, shifted at random, on the nearest free wells."""
        count, height, width = len(self._roles), len(self._rows), len(self._columns)
        down = ((np.arange(count) + 0.5) / count + rng.random()) % 1 * height - 0.5
        across = (np.arange(count) * _GOLDEN * rng.choice([-1, 1]) + rng.random()) % 1 * width - 0.5
        rows, columns = np.divmod(np.arange(height * width), width)
        distances = (rows - down[:, None]) ** 2 + (columns - across[:, None]) ** 2
        controls = {}
        for distance, role in zip(distances, self._roles, strict=True):
            place = int(distance.argmin())
            controls[self._places[place]] = role
            # No control faces another, so a plate turned by 180 degrees shows none in their places.
            distances[:, [place, -1 - place]] = np.inf
        return controls

    def _quarters(self, controls: Controls) -> int:
        middle = self._rows[len(self._rows) // 2], self._columns[len(self._columns) // 2]
        return len({(r < middle[0], c < middle[1], role) for (r, c), role in controls.items()})


class StampedLayout:
    """The last row and the third column from the right get solvent, which gives single agents.

    The last two columns hold the controls, one of each kind in every row and either way round. On
    384 wells that leaves 15 x 21 combinations.
    """

    def __init__(self, setup: Setup, patterns: Patterns) -> None:
        self._rows, self._columns = usable_places(setup)
        self._patterns = patterns
        self.shape = len(self._rows) - 1, len(self._columns) - 3
        if min(self.shape) < 2:
            raise InputError(
                "There is no room to stamp inside this edge. Lower it in the settings."
            )

    def plate(self, sample: str, rows: Integers, columns: Integers, rng: Generator) -> Plate:
        down = dict(zip(self._rows, rows.tolist(), strict=False)) | {self._rows[-1]: 0}
        across = dict(zip(self._columns, columns.tolist(), strict=False)) | {self._columns[-3]: 0}
        wells = {
            (row, column): Well(first, second, CHOSEN if first and second else SINGLE)
            for row, first in down.items()
            for column, second in across.items()
            if first or second
        }
        controls = self._patterns.most_distinct(self._controls(rng) for _ in range(4 * _CANDIDATES))
        return Plate(sample, wells | _as_wells(controls))

    def _controls(self, rng: Generator) -> Controls:
        rows = self._rows[:-1]
        return {
            (row, column): role
            for row, turn in zip(rows, rng.choice([-1, 1], len(rows)), strict=True)
            for column, role in zip(self._columns[-2:], (NEGATIVE, POSITIVE)[::turn], strict=True)
        }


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


def _as_wells(controls: Controls) -> dict[tuple[int, int], Well]:
    return {place: Well(role=role) for place, role in controls.items()}


def _interleaved(negative: int, positive: int) -> list[str]:
    shares = np.append(
        (np.arange(negative) + 0.5) / negative, (np.arange(positive) + 0.5) / positive
    )
    return [NEGATIVE if n < negative else POSITIVE for n in np.argsort(shares, kind="stable")]
