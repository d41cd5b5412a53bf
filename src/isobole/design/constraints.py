"""What may no longer be planned: banned pairs, and retired samples, drugs and doses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from isobole.numerics.arrays import Flags, Integers
from isobole.wells.space import Conditions, Space

Pair = tuple[str, str]


@dataclass(frozen=True)
class Constraints:
    banned: Sequence[Pair] = ()
    retired_samples: Sequence[str] = ()
    doses: Mapping[str, Mapping[float, bool]] = field(default_factory=dict)
    """For a drug with retired doses: each dose that it has had, and whether that is in use."""
    anchors: Sequence[str] = ()
    """If there are any, each combination has exactly one of these drugs."""

    def anchored(self, space: Space) -> Flags | None:
        """Which treatments are anchors."""
        found = space.find_drugs(self.anchors)
        return np.isin(space.drug, found[found >= 0]) if self.anchors else None

    def samples(self, space: Space) -> Flags:
        return ~np.isin(np.arange(len(space.samples)), space.find_samples(self.retired_samples))

    def treatments(self, space: Space) -> Flags:
        """A dose as dispensed shares the fate of the nearest one in the drug sheet."""
        allowed = np.ones(space.treatment_count, bool)
        for drug, doses in zip(
            space.find_drugs(list(self.doses)), self.doses.values(), strict=True
        ):
            if drug >= 0:
                own = space.treatments_of(drug)
                nearest = np.abs(space.log_dose[own, None] - np.log10(list(doses))).argmin(axis=1)
                allowed[own] = np.take(list(doses.values()), nearest)
        return allowed


def pair_keys(space: Space, pairs: Sequence[Pair]) -> Integers:
    """Of those of the pairs whose drugs are in the space, sorted."""
    drugs = space.find_drugs([drug for pair in pairs for drug in pair]).reshape(-1, 2)
    one, other = space.first_treatment[drugs[(drugs >= 0).all(axis=1)]].T
    return np.unique(Conditions.of(space, 0, one, other).pair_keys)
