"""Plates for a multichannel pipette: series along rows and columns, and whole lines of controls."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import TypeVar

from numpy.random import Generator

from isobole.bench.dosing import CURVE_DOSES, STEP, Dosing, Drug
from isobole.bench.hand import most_steps, side_volumes, too_many_steps
from isobole.bench.layouts import CHOSEN, SINGLE, Patterns, Plate, Well, usable_places
from isobole.bench.pipetting import Liquid, Pipetting, Place
from isobole.bench.setup import Setup
from isobole.bench.transfers import ACROSS, ROWS
from isobole.errors import InputError
from isobole.numerics.arrays import Integers
from isobole.wells.schema import NEGATIVE, POSITIVE

T = TypeVar("T")

Strip = list[list[Well]]
"""Lines of wells that stay side by side."""
Matrix = list[list[Well]]

_CANDIDATES = 40
_FEWEST_ROWS = 4


def as_serial_curve(drug: Drug, setup: Setup) -> Drug:
    """With threefold steps down from its top dose, so that one stroke dilutes every drug."""
    top, count = max(drug["top_dose"] or 0, drug["doses"][-1]), len(usable_places(setup)[0])
    return drug | {"doses": [top / STEP**n for n in reversed(range(min(count, CURVE_DOSES)))]}


class SeriesLayout:
    """Every plate that it gives is within the cap on steps."""

    def __init__(self, setup: Setup, patterns: Patterns, dosing: Dosing, rng: Generator) -> None:
        self._setup, self._patterns, self._rng = setup, patterns, rng
        self._rows, self._columns = usable_places(setup)
        if len(self._rows) < _FEWEST_ROWS:
            raise InputError(
                "There is no room for series inside this edge. Lower it in the settings."
            )
        self._volumes = side_volumes(dosing)
        self._drugs = [None, *dosing.recipes["drug"]]
        made = dosing.recipes.select(Liquid._fields[:-1]).iter_rows()
        self._liquids = [None, *(Liquid(*row) for row in made)]

    @property
    def shape(self) -> tuple[int, int]:
        """The most row and column treatments, if each were to take a step of its own."""
        rows, columns = len(self._rows) - 1, len(self._columns) - 3
        passes, solvents = self._setup.plate.shape.rows // 8, len(self._volumes)
        fixed = passes * (len(self._rows) + 2 * (2 + solvents * (solvents > 1)))
        while (steps := fixed + 2 * passes * (columns + 3) + rows + columns) > most_steps(
            self._setup
        ):
            if rows == columns == 2:
                raise too_many_steps(steps, self._setup)
            rows, columns = (rows - 1, columns) if rows > columns else (rows, columns - 1)
        return rows, columns

    def plate(self, sample: str, rows: Integers, columns: Integers, rng: Generator) -> Plate:
        """A row and a column with no drug give the single agents."""
        down = [number for series in self._series(rows) for number in series] + [0]
        strips: list[Strip] = [
            [[_well(a, b, CHOSEN if a and b else SINGLE) for a in down] for b in series]
            for series in [*self._series(columns), [0]]
        ]
        return self._arranged(sample, strips)

    def _series(self, treatments: Integers) -> list[list[int]]:
        """Each drug's, from its top dose down."""
        ordered = sorted(treatments.tolist(), reverse=True)
        found = [list(own) for _, own in groupby(ordered, self._drugs.__getitem__)]
        return [found[n] for n in self._rng.permutation(len(found))]

    def curves(self, sample: str, series: Sequence[Sequence[int]]) -> Iterator[Plate]:
        """A drug to a column. Where there are more rows than doses, doses are repeated."""
        height = len(self._rows)

        def plate(some: Sequence[Sequence[int]]) -> Plate:
            columns = ([own[-1 - n * len(own) // height] for n in range(height)] for own in some)
            return self._arranged(sample, [[[Well(0, n, SINGLE) for n in own]] for own in columns])

        return self._packed(series, len(self._columns) - 2, plate)

    def matrices(self, sample: str, matrices: Sequence[Matrix]) -> Iterator[Plate]:
        """Square ones, with the controls in rows or in columns: whichever leaves room for more."""
        side, height, width = len(matrices[0]), len(self._rows), len(self._columns)
        most, in_rows = max(
            ((width - 2) // side * (height // side), False),
            ((height - 2) // side * (width // side), True),
        )
        if not most:
            raise InputError(
                f"A matrix of {side} x {side} wells and its controls do not fit on a plate. Lower "
                "matrix_doses or edge in the settings."
            )
        each = (width if in_rows else height) // side

        def plate(some: Sequence[Matrix]) -> Plate:
            lines = [own if in_rows else list(map(list, zip(*own, strict=True))) for own in some]
            strips: list[Strip] = [
                [
                    [well for own in lines[start : start + each] for well in own[n]]
                    for n in range(side)
                ]
                for start in range(0, len(lines), each)
            ]
            return self._arranged(sample, strips, in_rows=in_rows)

        return self._packed(matrices, most, plate)

    def vehicle(self, sample: str) -> Plate:
        line = [Well(role=NEGATIVE)] * len(self._rows)
        plate = self._arranged(sample, [[line]] * (len(self._columns) - 2))
        return next(self._packed([plate], 1, lambda own: own[0]))

    def _packed(
        self, things: Sequence[T], most: int, made: Callable[[Sequence[T]], Plate]
    ) -> Iterator[Plate]:
        while things:
            count = -(-len(things) // -(-len(things) // most))
            if (steps := self._steps(plate := made(things[:count]))) <= most_steps(self._setup):
                things = things[count:]
                yield plate
            elif not (most := count - 1):
                raise too_many_steps(steps, self._setup)

    def _steps(self, plate: Plate) -> int:
        sides: dict[str, dict[Place, Liquid | None]] = {
            ROWS: {place: self._liquids[well.first] for place, well in plate.wells.items()},
            ACROSS: {place: self._liquids[well.second] for place, well in plate.wells.items()},
        }
        return len(Pipetting(self._setup, self._volumes).plate("", sides))

    def _arranged(self, sample: str, strips: list[Strip], *, in_rows: bool = False) -> Plate:
        """The strips and a line of each control, in an order that tells this plate from others."""
        lines, along = (self._rows, self._columns) if in_rows else (self._columns, self._rows)
        last = self._setup.plate.shape[0 if in_rows else 1]
        strips = [*strips, *([[Well(role=role)] * len(along)] for role in (NEGATIVE, POSITIVE))]
        tried = []
        for _ in range(_CANDIDATES):
            order = self._rng.permutation(len(strips)).tolist()
            placed = list(zip(lines, ((n, own) for n in order for own in strips[n]), strict=False))
            at = {n: line for line, (n, _) in placed}
            negative, positive = at[len(strips) - 2], at[len(strips) - 1]
            wells = {
                (line, place) if in_rows else (place, line): well
                for line, (_, own) in placed
                for place, well in zip(along, own, strict=False)
            }
            # Controls that face each other would hide a rotation, and outer wells dry out.
            tried.append((2 * (negative + positive == last + 1) + (negative in (1, last)), wells))
        best = [wells for flaws, wells in tried if flaws == min(flaws for flaws, _ in tried)]
        controls = [
            {place: well.role for place, well in wells.items() if not well.purpose}
            for wells in best
        ]
        return Plate(sample, best[controls.index(dict(self._patterns.most_distinct(controls)))])


def matrix_of(doses: Sequence[Sequence[int]], purpose: str, block: str) -> Matrix:
    """From the top doses down to none."""
    down, across = ([*sorted(own, reverse=True), 0] for own in doses)
    return [[_well(a, b, purpose, block) for b in across] for a in down]


def _well(first: int, second: int, purpose: str, block: str | None = None) -> Well:
    return Well(first, second, purpose, block=block) if first or second else Well(role=NEGATIVE)
