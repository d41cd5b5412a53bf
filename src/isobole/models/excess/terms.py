"""The terms of the excess over Bliss for a run of conditions, measured or not."""

from typing import NamedTuple, Self

import numpy as np

from isobole.models.dose_aware.noise import bands_of
from isobole.models.excess import tuning
from isobole.models.mechanisms import joined, mechanism_keys
from isobole.numerics.arrays import Floats, Integers
from isobole.numerics.lanes import WIDTH
from isobole.wells.space import Conditions

STEP = 2.0**-11
"""Draws of groups' effects are int16 multiples of this."""


class Ends(NamedTuple):
    """A row for each of a condition's two treatments. Numbers are those of the fit, or -1."""

    sample: Integers
    treatment: Integers
    drug: Integers
    mechanism: Integers
    alone: Floats
    position: Floats
    below: Floats
    """Decades of dose below the one from which the drug acts on the sample, or 0."""

    @classmethod
    def of(cls, conditions: Conditions, tables: "Ends") -> Self:
        """From tables by the samples and treatments of the conditions' own space."""
        both, k = np.array([conditions.first, conditions.second]), conditions.sample
        sample, treatment, drug, mechanism, alone, position, below = tables
        ends = treatment[both], drug[both], mechanism[both], alone[k, both], position[both]
        return cls(sample[k], *ends, below[k, both])

    @property
    def bliss(self) -> Floats:
        return self.alone[0] * self.alone[1]

    @property
    def bands(self) -> Integers:
        """Of noise. Wells near 1 are clipped there, and would seem the most telling of all."""
        return bands_of(self.bliss.clip(max=tuning.LIVING_BAND), np.ones(len(self.sample), bool))

    def shapes(self) -> tuple[Floats, Floats]:
        """A row a condition: the shapes of an ordinary interaction, and of a strong synergy."""
        (a, b), (x, z), bliss = self.alone, self.position, self.bliss
        room = tuning.ROOM * (bliss + 0.03) ** tuning.LIVING * (1.15 - bliss) ** tuning.KILLED
        room *= ((1.1 - a) * (1.1 - b)) ** tuning.ACTING
        room *= np.exp(-tuning.FADING * self.below.sum(axis=0))
        ordinary = [room * own for own in (1, x, z, x * z, x * x - 0.5, z * z - 0.5)]
        strong = [bliss * own for own in (1, x + z, x * z, x * x + z * z - 1)]
        return lanes_of(len(a), 1, *ordinary), lanes_of(len(a), *strong, room, room * (x + z))

    def keys(self) -> dict[str, Integers]:
        """For each level of effects, a row of groups for each way that a condition has one."""
        pair = joined(*self.drug)
        return {"pair": pair[None], "matrix": joined(self.sample, pair)[None]}

    def mechanism_keys(self) -> dict[str, Integers]:
        return mechanism_keys(self.sample, self.drug, self.mechanism)


def lanes_of(count: int, *columns: Floats | float) -> Floats:
    table = np.zeros((count, WIDTH), np.float32)
    for lane, column in enumerate(columns):
        table[:, lane] = column
    return table
