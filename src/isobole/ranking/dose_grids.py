"""Dense matrices of two or three drugs as arrays, smoothed, and read at any dose in range."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product

import numpy as np
import polars as pl
from numpy.random import Generator
from scipy.sparse import csr_array

from isobole.errors import listed
from isobole.notices import warn
from isobole.numerics.arrays import Flags, Floats, Integers
from isobole.ranking.isotonic import isotonic, neighbours
from isobole.wells.levels import LEVEL_RATIO
from isobole.wells.matrices import Matrices, offsets

MOST_CELLS = 50_000
_LEAST_MEASURED = 0.5
_POOR_FIT = 0.05
_WILD = 0.4


@dataclass(frozen=True, eq=False)
class DoseGrid:
    """One sample's matrix. Each axis has dose 0 and then the drug's levels."""

    sample: str
    drugs: tuple[str, ...]
    doses: list[Floats]
    observed: Floats
    """Mean viabilities; NaN where there is no well."""
    wells: Floats
    wild: int = 0
    """The cells that were left out because they are far from all their neighbours."""

    @cached_property
    def smoothed(self) -> Floats:
        return self._smooth(self.observed)

    def _smooth(self, values: Floats) -> Floats:
        return np.where(self._unknown, np.nan, isotonic(values, self.wells))

    @cached_property
    def _unknown(self) -> Flags:
        """Cells of a drug or pair that has no wells of its own here: they would be guesses."""
        present = np.indices(self.wells.shape) > 0
        face = np.tensordot(2 ** np.arange(len(present)), present, 1)
        return np.bincount(face.ravel(), self.wells.ravel())[face] == 0

    @cached_property
    def rmse(self) -> float:
        return float(np.sqrt(np.nanmean((self.observed - self.smoothed) ** 2)))

    @property
    def rises(self) -> bool:
        """Whether a surface that rises with dose fits much better."""
        if self.rmse < _POOR_FIT:
            return False
        rising = -isotonic(-self.observed, self.wells)
        return bool(np.sqrt(np.nanmean((self.observed - rising) ** 2)) < 0.7 * self.rmse)

    def jumps(self, drug: int) -> bool:
        """Whether most of the drug's effect comes with its lowest dose, and little with more."""
        absent, lowest, highest = (self.smoothed.take(n, drug) for n in (0, 1, -1))
        return bool(np.nansum(absent - lowest) > 2 * np.nansum(lowest - highest))

    def resampled(self, count: int, rng: Generator) -> Floats:
        """Refits with the residuals' signs flipped at random, along the last axis."""
        cells = np.count_nonzero(self.wells)
        levels = len(np.unique(self.smoothed[self.wells > 0]))
        # The fit has used up about 1.5 degrees of freedom a level.
        left = max(cells - 1.5 * levels, cells / 4)
        residual = (self.observed - self.smoothed) * np.sqrt(cells / left)
        signs = rng.choice([-1, 1], (count, *residual.shape))
        return np.stack([self._smooth(self.smoothed + sign * residual) for sign in signs], axis=-1)

    def interpolation(self, points: Floats) -> csr_array:
        """Weights on the flattened cells, linear in log dose. A dose is 0 or within range."""
        sides = [_between(axis, dose) for axis, dose in zip(self.doses, points.T, strict=True)]
        corners = [tuple(zip(*corner, strict=True)) for corner in product(*sides)]
        cells = np.stack([np.ravel_multi_index(at, self.wells.shape) for at, _ in corners], axis=1)
        weights = np.stack([np.prod(shares, axis=0) for _, shares in corners], axis=1)
        starts = np.arange(0, cells.size + 1, len(corners))
        matrix = csr_array((weights.ravel(), cells.ravel(), starts), (len(points), self.wells.size))
        matrix.eliminate_zeros()  # Or a cell that plays no part would pass on its NaN.
        return matrix


def _between(axis: Floats, dose: Floats) -> list[tuple[Integers, Floats]]:
    """The levels on either side of each dose, and their weights."""
    place = np.interp(np.log(np.maximum(dose, axis[1])), np.log(axis[1:]), np.arange(1, len(axis)))
    below, share = np.divmod(np.where(dose > 0, place.round(9), 0), 1)
    return [(below.astype(int), 1 - share), ((below + (share > 0)).astype(int), share)]


def shared_doses(grids: Sequence[DoseGrid]) -> list[Floats]:
    """For each drug, the levels above 0 that are within every grid's range."""
    shared = []
    for axes in zip(*(grid.doses for grid in grids), strict=True):
        levels = np.unique(np.concatenate(axes))
        low, high = max(axis[1] for axis in axes), min(axis[-1] for axis in axes)
        shared.append(levels[(low <= levels) & (levels <= high)])
    return shared


def dense_grids(grouped: Matrices) -> list[DoseGrid]:
    """The matrices that are dense enough. A pair measured only within triples is part of those."""
    screen, grids, sparse = _Grids(grouped), [], []
    for matrix, (sample, drugs) in enumerate(screen.names):
        if matrix not in screen.faces:
            grid = screen.grid(matrix)
            grids += [grid] if grid else []
            sparse += [] if grid else [f"{' + '.join(drugs)} on {sample}"]
    if sparse and grids:
        text = f"Left out {len(sparse):,} matrices that are not dense grids of different drugs"
        warn("sparse", f"{text}: {listed(sparse, most=3)}.")
    if wild := [f"{' + '.join(grid.drugs)} on {grid.sample}" for grid in grids if grid.wild]:
        text = f"Left out {sum(grid.wild for grid in grids):,} wild readings"
        warn("wild-wells", f"{text}, far from all their neighbours: {listed(wild, most=3)}.")
    return grids


class _Grids:
    """Rows of `level, ..., viability`, found by run and by curve."""

    def __init__(self, grouped: Matrices) -> None:
        named = grouped.matrices.drop("matrix").rows()
        self.names = [(sample, tuple(filter(None, drugs))) for sample, *drugs in named]
        self._number = {name: matrix for matrix, name in enumerate(self.names)}
        self._runs = defaultdict(list)
        for run in grouped.runs.iter_rows(named=True):
            self._runs[run["matrix"]].append(run)
        levels = [f"level{slot}" for slot in grouped.slots]
        self._mixed = _split(grouped.combinations, "run", *levels)
        self._singles = _split(grouped.singles, "curve", "level")
        self._controls = _split(grouped.controls, "control")
        inside = {
            run["run"]
            for matrix, (_, drugs) in enumerate(self.names)
            if len(drugs) == 3
            for _, runs in self._pairs_within(matrix)
            for run in runs
        }
        self.faces = {m for m, runs in self._runs.items() if all(r["run"] in inside for r in runs)}

    def _pairs_within(self, matrix: int) -> Iterator[tuple[tuple[int, ...], list[dict[str, int]]]]:
        """Each pair's axes and its runs: those in the triple's own blocks, if there are any."""
        sample, drugs = self.names[matrix]
        places = {(run["batch"], run["block"]) for run in self._runs[matrix]}
        for axes in combinations(range(3), 2):
            runs = self._runs.get(self._number.get((sample, tuple(drugs[a] for a in axes)), -1), [])
            yield axes, [run for run in runs if (run["batch"], run["block"]) in places] or runs

    def grid(self, matrix: int) -> DoseGrid | None:
        (sample, drugs), runs = self.names[matrix], self._runs[matrix]
        count = len(drugs)
        parts = [(tuple(range(count)), runs), *(self._pairs_within(matrix) if count == 3 else ())]
        placed = []
        for axes, own in parts:
            for run in own:
                rows = self._mixed[run["run"]]
                placed.append(np.zeros((len(rows), count + 1)))
                placed[-1][:, [*axes, -1]] = rows[:, [*range(len(axes)), -1]]
        rows = np.concatenate(placed)
        full = np.unique(rows[rows[:, :-1].all(axis=1), :-1], axis=0)
        own_levels = [len(np.unique(level)) for level in full.T]
        doses = [np.union1d(0, level) for level in rows[:, :-1].T]
        shape = tuple(map(len, doses))
        is_dense = min(own_levels) > 1 and len(full) >= _LEAST_MEASURED * np.prod(own_levels)
        if not is_dense or len(set(drugs)) < count or np.prod(shape) > MOST_CELLS:
            return None
        sums, wells = np.zeros(shape), np.zeros(shape)
        cells = tuple(map(np.searchsorted, doses, rows.T))
        np.add.at(sums, cells, rows[:, -1])
        np.add.at(wells, cells, 1)
        for axis in range(count):
            edge = tuple(slice(1, None) if a == axis else 0 for a in range(count))
            if curves := sorted({run[f"curve{axis + 1}"] for run in runs} - {None}):
                alone = np.concatenate([self._singles[curve] for curve in curves])
                sums[edge], wells[edge] = _at_levels(alone, doses[axis][1:])
        controls = [self._controls[n] for n in sorted({run["control"] for run in runs} - {None})]
        untreated = np.concatenate(controls or [np.ones((1, 1))])
        sums.flat[0], wells.flat[0] = untreated.sum(), len(untreated)
        observed = sums / np.where(wells, wells, np.nan)
        wild = _wild_cells(observed)
        observed[wild], wells[wild] = np.nan, 0
        return DoseGrid(sample, drugs, doses, observed, wells, int(wild.sum()))


def _wild_cells(observed: Floats) -> Flags:
    """Least squares would spread such a cell's error over every cell with more drug, or less."""
    around = np.append(observed, np.nan)[neighbours(observed.shape)]
    values, (before, after) = observed.ravel(), np.split(~np.isnan(around), 2, axis=1)
    # With nothing at a higher dose a cell may well be dead, and with nothing lower, alive.
    lowest = np.fmin(np.fmin.reduce(around, axis=1), np.where(after.any(axis=1), np.nan, 0))
    highest = np.where(before.any(axis=1), np.fmax.reduce(around, axis=1), np.inf)
    return ((values < lowest - _WILD) | (values > highest + _WILD)).reshape(observed.shape)


def _split(table: pl.DataFrame, by: str, *levels: str) -> list[Floats]:
    starts = offsets(table[by], table[by].n_unique())
    return np.split(table.select(*levels, "viability").to_numpy(), starts[1:-1])


def _at_levels(alone: Floats, levels: Floats) -> tuple[Floats, Floats]:
    """Single agents' sums and counts at `levels`. Between doses tested, one interpolated well."""
    tested, which, counts = np.unique(alone[:, 0], return_inverse=True, return_counts=True)
    means = np.interp(np.log(levels), np.log(tested), np.bincount(which, alone[:, 1]) / counts)
    inside = (tested[0] / LEVEL_RATIO <= levels) & (levels <= tested[-1] * LEVEL_RATIO)
    wells = np.maximum((levels[:, None] == tested) @ counts, inside)
    return means * wells, wells
