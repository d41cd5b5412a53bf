"""The known entries of a screen's symmetric matrices, standardised for fitting."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numpy.random import Generator

from isobole.models.cells import encoded
from isobole.models.products import mirror
from isobole.numerics.arrays import Floats
from isobole.wells.space import Conditions


@dataclass(frozen=True, eq=False)
class Entries:
    """One entry for each sample and pair of different drugs: the mean of its repeats."""

    conditions: Conditions
    standard: Floats
    """`(value - centre) / spread`."""
    centre: float
    spread: float
    repeat_variance: float
    """What averaging took from the variance of one measurement, on the standard scale."""

    @classmethod
    def of(cls, pairs: pl.DataFrame) -> Self:
        return cls.of_values(*encoded(pairs))

    @classmethod
    def of_values(cls, conditions: Conditions, values: Floats) -> Self:
        conditions, values = conditions[~conditions.is_sham], values[~conditions.is_sham]
        if not len(values):
            return cls(conditions, values, 0.0, 1.0, 0.0)
        _, first, entry, repeats = np.unique(
            conditions.keys, return_index=True, return_inverse=True, return_counts=True
        )
        means = np.bincount(entry, values) / repeats
        centre = float(means.mean())
        spread = float(means.std()) if np.ptp(means) else abs(centre) or 1.0
        within = np.sum((values - means[entry]) ** 2) / max(len(values) - len(means), 1)
        lost = within * (1 - np.mean(1 / repeats)) / spread**2
        return cls(conditions[first], (means - centre) / spread, centre, spread, float(lost))

    def __len__(self) -> int:
        return len(self.conditions)


def mirrored(shape: tuple[int, ...], rng: Generator, tails: float = np.inf) -> Floats:
    half = (*shape[:-1], (shape[-1] + 1) // 2)
    drawn = rng.standard_t(tails, half) if np.isfinite(tails) else rng.standard_normal(half)
    return mirror(drawn, shape[-1])
