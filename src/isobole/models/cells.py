"""Measurements arranged for the samplers."""

from typing import NamedTuple, Self

import numpy as np
import polars as pl

from isobole.numerics.arrays import Floats, Integers
from isobole.wells.space import NO_DRUG, Conditions, Space
from isobole.wells.table import readout_of


def encoded(wells: pl.DataFrame) -> tuple[Conditions, Floats]:
    """Conditions in the wells' own space and their readouts, in an order that ignores the rows'."""
    conditions = Space.of(wells).encode(wells)
    values = wells[readout_of(wells)].to_numpy()
    order = np.lexsort((values, conditions.keys))
    return conditions[order], values[order]


def offsets_of(sorted_groups: Integers, count: int) -> Integers:
    """Group g runs from `offsets[g]` up to `offsets[g + 1]`."""
    return unsigned(np.searchsorted(sorted_groups, np.arange(count + 1)))


def unsigned(indices: Integers) -> Integers:
    """Unsigned indices spare kernels the check for counting from the end."""
    return indices.astype(np.uint32)


class Numbering(NamedTuple):
    """Each sample's, treatment's and drug's number in another space, or -1. No drug is 0."""

    sample: Integers
    treatment: Integers
    drug: Integers

    @classmethod
    def of(cls, space: Space, known: Space) -> Self:
        found = known.find_drugs(space.drugs)
        drug = np.append(0, np.where(found >= 0, found + 1, -1))
        return cls(known.find_samples(space.samples), known.find_treatments(space), drug)


def carry(values: Floats, known: Floats, numbers: Integers) -> None:
    """Overwrite the rows that have a number in `known`."""
    values[numbers >= 0] = known[numbers[numbers >= 0]]


class Visits(NamedTuple):
    """Each row once for each of its treatments, sorted by that treatment and then by sample."""

    offsets: Integers
    """The visits of treatment i on sample k start at `offsets[i * samples + k]`."""
    row: Integers
    sample: Integers
    partner: Integers

    @classmethod
    def of(cls, conditions: Conditions) -> Self:
        samples, treatments = len(conditions.space.samples), conditions.space.treatment_count
        own = np.concatenate([conditions.first, conditions.second])
        partner = np.concatenate([conditions.second, conditions.first])
        sample = np.tile(conditions.sample, 2)
        group = own.astype(np.int64) * samples + sample
        order = np.argsort(group, kind="stable")[np.count_nonzero(own == NO_DRUG) :]
        return cls(
            offsets_of(group[order], treatments * samples),
            unsigned(order % max(len(conditions), 1)),
            unsigned(sample[order]),
            unsigned(partner[order]),
        )
