"""The smooth shapes in which a sample, a pair or one matrix may depart from Bliss."""

from typing import NamedTuple

import numpy as np

from isobole.models.dose_aware import tuning
from isobole.numerics.arrays import Floats
from isobole.numerics.lanes import WIDTH
from isobole.wells.space import Conditions

SAMPLE_SHAPES = 2
"""The first shapes are those that a sample may have in all its pairs."""
PAIR_SHAPES = 12
CURVE_SHAPES = slice(2, 5)
"""These multiples of Bliss are also what a change in the single agents' curves would give."""


class Shapes(NamedTuple):
    values: Floats
    """A row a condition, all 0 for a single agent."""
    gain: Floats
    """Scales the low-rank interaction, which has little room where all cells live or die."""

    @classmethod
    def of(cls, conditions: Conditions, alone: Floats, position: Floats) -> "Shapes":
        """From an estimate of each treatment's viability alone, and its place among the doses."""
        place = position.clip(-tuning.FURTHEST_POSITION, tuning.FURTHEST_POSITION).astype(
            np.float32
        )
        treatments = conditions.first, conditions.second
        a, b = (alone[conditions.sample, i].clip(0, 1.3).astype(np.float32) for i in treatments)
        x, z = place[conditions.first], place[conditions.second]
        bliss, stronger = a * b, np.minimum(a, b)
        room = 1.7 * np.sqrt(stronger * (1 - bliss).clip(min=0) + 0.1 * stronger + 0.003)
        shapes = (
            4 * (stronger - bliss),  # Only the stronger drug counts.
            (1 - a) * (1 - b),  # Some cells survive any treatment.
            bliss,  # The plate's controls are off.
            2 * bliss * (2 - a - b),  # Both drugs are more potent than alone...
            3 * bliss * (b - a),  # ...or one is and the other is less.
            room,
            room * (x + z),
            room * (x - z),
            room * x * z,
            room * (x * x - 0.5),
            room * (z * z - 0.5),
            np.ones_like(a),
        )
        paired = conditions.is_combination
        values = np.zeros((len(conditions), WIDTH), np.float32)
        for lane, shape in enumerate(shapes):
            values[:, lane] = shape * paired
        return cls(values, room * paired)
