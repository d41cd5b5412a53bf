"""The fewest dilutions of a stock from which whole droplets give all of a drug's doses.

Everything here is counted in droplets. A dose `needs` some number of droplets of the stock, and so
`needs * factor` of a dilution. Each dose allows a set of factors, with gaps where few droplets
fall between whole numbers, and choosing among them is a small set cover, which is solved exactly.
"""

import math
from bisect import bisect_left
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from isobole.numerics.arrays import Floats

_SLACK = 1e-9
_PLAINEST = (1.0, 2.0, 5.0)
_COST_A_DIGIT, _COST_A_DECADE = 0.02, 0.01  # Beside errors, as shares of the dose.


class Want(NamedTuple):
    """A dose, and the least and most that may stand for it, in droplets of the stock."""

    needs: float
    least: float
    most: float

    @property
    def from_stock(self) -> int | None:
        counts = sorted({math.floor(self.needs), math.ceil(self.needs)}, key=self._miss)
        return next((n for n in counts if self.allows(n)), None)

    @property
    def fewest_droplets(self) -> int:
        return self.from_stock or math.ceil(self.needs - _SLACK)

    def allows(self, droplets: float) -> bool:
        return self.least * (1 - _SLACK) <= droplets <= self.most * (1 + _SLACK)

    def _miss(self, droplets: int) -> float:
        return abs(droplets - self.needs)


Source = tuple[float, int]
"""A dilution factor, and the droplets of it."""


@lru_cache(4096)  # Most drugs share a few series.
def sources(wants: tuple[Want, ...], cap: int) -> tuple[Source, ...]:
    """For each dose: from the stock if it can be, and else at most `cap` droplets of a dilution.

    Of the choices with the fewest dilutions, it is the one with the truest doses and plainest
    factors. `cap` is at least every dose's `fewest_droplets`.
    """
    diluted = [want for want in wants if not want.from_stock]
    chosen = dict(zip(diluted, _covered(diluted, cap) if diluted else (), strict=True))
    return tuple(chosen.get(want) or (1.0, want.fewest_droplets) for want in wants)


def count(chosen: tuple[Source, ...]) -> int:
    return len({factor for factor, _ in chosen} - {1.0})


@lru_cache(4096)
def least_cap(wants: tuple[Want, ...], cap: int) -> int:
    """The smallest cap that needs no more dilutions than this one does."""
    caps = range(max(want.fewest_droplets for want in wants), cap + 1)
    fewest = count(sources(wants, cap))
    return caps[bisect_left(caps, True, key=lambda c: count(sources(wants, c)) == fewest)]


def _covered(wants: list[Want], cap: int) -> list[Source]:
    needs, least, most = np.array(wants).T
    factors, plainness = _factors(needs, least, most, cap)
    low = np.ceil(factors[:, None] * least * (1 - _SLACK))
    high = np.floor(factors[:, None] * most * (1 + _SLACK)).clip(max=cap)
    droplets = np.round(factors[:, None] * needs).clip(low, high)
    fits = low <= high
    errors = np.where(fits, np.abs(droplets / (factors[:, None] * needs) - 1), 0)
    bits = 1 << np.arange(len(wants))
    masks, costs = fits @ bits, plainness + _COST_A_DECADE * np.log10(factors)

    @cache
    def best(left: int) -> tuple[int, float, tuple[int, ...]]:
        if not left:
            return 0, 0.0, ()
        own = costs + errors @ (left & bits > 0)
        rows = np.flatnonzero(masks & left & -left)
        rows = rows[np.argsort(own[rows], kind="stable")]
        cheapest = rows[np.unique(masks[rows] & left, return_index=True)[1]]
        rests = ((row, best(left & ~int(masks[row]))) for row in cheapest.tolist())
        return min((n + 1, cost + own[row], (row, *used)) for row, (n, cost, used) in rests)

    used = best(int(bits.sum()))[2]
    rows = (next(row for row in used if fits[row, dose]) for dose in range(len(wants)))
    return [(float(factors[row]), int(droplets[row, dose])) for dose, row in enumerate(rows)]


def _factors(needs: Floats, least: Floats, most: Floats, cap: int) -> tuple[Floats, Floats]:
    """Every factor of two digits, and one in each stretch between ends that has none of those."""
    ends = []
    for low, high in zip(least, most, strict=True):
        # Past this many droplets, the ranges of one number and the next overlap.
        gapped = cap if high == low else min(cap, math.ceil(low / (high - low)) + 1)
        counts = np.append(np.arange(1, gapped + 1), cap)
        ends += [counts / high, counts / low]
    edges = np.unique(np.concatenate([[1.0], *ends]).clip(min=1))
    decades = 10.0 ** np.arange(math.floor(math.log10(edges[-1])) + 1)
    plain = np.outer(decades, np.arange(10, 100)).ravel() / 10
    missed = np.diff(np.searchsorted(plain, edges)) == 0
    exact = (np.arange(1, cap + 1) / needs[least == most, None]).ravel()
    between = map(_plainest, edges[:-1][missed], edges[1:][missed])
    factors = np.unique([*plain, *between, *(float(f"{factor:.12g}") for factor in exact)])
    factors = factors[(factors > 1) & (factors >= 1 / most.max() * (1 - _SLACK))]
    leading = factors / 10 ** np.floor(np.log10(factors) + _SLACK)
    digits = sum(np.abs(leading.round(n) - leading) > _SLACK for n in range(3))
    return factors, _COST_A_DIGIT * (digits + ~np.isin(leading.round(9), _PLAINEST))


def _plainest(low: float, high: float) -> float:
    middle = (low + high) / 2
    rounded = (float(f"{middle:.{digits}g}") for digits in range(3, 13))
    return next((factor for factor in rounded if low <= factor <= high), middle)
