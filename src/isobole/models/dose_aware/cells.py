"""The wells as the sampler sees them: one robust mean for each measured condition."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from isobole.models.blocks import Grouping
from isobole.models.cells import Visits, encoded, unsigned
from isobole.models.dose_aware import tuning
from isobole.models.dose_aware.doses import DoseAxes
from isobole.notices import note
from isobole.numerics.arrays import Flags, Floats, Integers
from isobole.numerics.lookup import positions_in
from isobole.wells.space import NO_DRUG, Conditions


@dataclass(eq=False)
class Readings:
    """Distinct conditions, sorted by matrix, each with its mean and its number of wells."""

    conditions: Conditions
    viability: Floats
    replicates: Integers

    def __post_init__(self) -> None:
        self.space = self.conditions.space
        variance = tuning.SHARED_BY_REPLICATES + (1 - tuning.SHARED_BY_REPLICATES) / self.replicates
        kind = self.conditions.is_combination.astype(np.int64)
        usual = np.bincount(kind, variance, 2)[kind] / np.bincount(kind, minlength=2)[kind]
        self.weights = (usual / variance).astype(np.float32)
        """Precision relative to a usual cell of the same kind, combination or single agent."""

    def only(self, kept: Flags) -> "Readings":
        return Readings(self.conditions[kept], self.viability[kept], self.replicates[kept])


@dataclass(eq=False)
class Cells(Readings):
    """With the scatter of their replicates, and every index of them that a sweep needs."""

    replicate_cell: Integers
    replicate_error: Floats
    """How far each replicated well is from its cell's mean, on the scale of one well's noise."""

    def __post_init__(self) -> None:
        super().__post_init__()
        conditions = self.conditions
        self.axes, self.visits = DoseAxes(self.space), Visits.of(conditions)
        paired, samples = np.flatnonzero(conditions.is_combination), len(self.space.samples)
        self.by_sample = Grouping.of(paired, conditions.sample[paired], count=samples)
        self.by_matrix = Grouping.of(paired, conditions.matrix_keys[paired])
        self.by_pair = Grouping.of(paired, conditions.pair_keys[paired])
        self.first = unsigned(conditions.first[self.by_sample.cell])
        self.second = unsigned(conditions.second[self.by_sample.cell])
        self.treatment_offsets = self.visits.offsets[np.arange(len(self.space.drug) + 1) * samples]

    @classmethod
    def of(cls, wells: pl.DataFrame) -> Self:
        conditions, values = encoded(wells)
        if shams := np.count_nonzero(conditions.is_sham):
            note("shams", f"Left {shams:,} wells that pair a drug with itself out of the fit.")
        usable = (conditions.second != NO_DRUG) & ~conditions.is_sham
        conditions, values = conditions[usable], values[usable]
        order = np.argsort(conditions.matrix_keys, kind="stable")
        conditions, values = conditions[order], values[order].clip(*tuning.PLAUSIBLE)

        is_first = np.diff(conditions.keys, prepend=-1) != 0
        starts, cell = np.flatnonzero(is_first), np.cumsum(is_first) - 1
        counts = np.diff(starts, append=len(values))
        median = (values[starts + (counts - 1) // 2] + values[starts + counts // 2]) / 2
        apart, replicated = values - median[cell], counts[cell] > 1
        spread = np.quantile(np.abs(apart[replicated]), 0.9) if replicated.any() else 0
        reach = max(tuning.REPLICATE_REACH, 2 * spread)
        means = median + np.bincount(cell, apart.clip(-reach, reach), len(starts)) / counts

        cell = cell[replicated]
        error = np.abs(values[replicated] - means[cell]) / np.sqrt(1 - 1 / counts[cell])
        return cls(
            conditions[starts], means.astype(np.float32), counts.astype(np.int32), cell, error
        )

    def find(self, keys: Integers) -> Integers:
        """The cell that has each of these conditions' keys, or -1."""
        order, known = self._in_key_order
        place = positions_in(known, keys)
        return np.where(place >= 0, order[place], -1)

    @cached_property
    def _in_key_order(self) -> tuple[Integers, Integers]:
        order = np.argsort(self.conditions.keys)
        return order, self.conditions.keys[order]
