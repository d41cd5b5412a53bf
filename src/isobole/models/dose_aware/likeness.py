"""A drug that has been in no combination interacts like the others of its mechanism."""

import numpy as np

from isobole.numerics.arrays import Flags, Floats, Integers
from isobole.wells.space import Space


class Likeness:
    """Each mechanism's mean low-rank factors, as a line in dose, and how far to believe them."""

    def __init__(
        self, space: Space, mechanism: Integers, is_combined: Flags, position: Floats,
        u: Floats, v: Floats,
    ) -> None:  # fmt: skip
        self.drugs = np.unique(space.drug[is_combined & (mechanism[space.drug] >= 0)])
        lines = np.zeros((len(self.drugs), 2, *v.shape[1:]), np.float32)
        for line, drug in zip(lines, self.drugs, strict=True):
            own = np.flatnonzero(is_combined & (space.drug == drug))
            basis = np.stack([np.ones(len(own)), position[own]])
            solver = np.linalg.solve(basis @ basis.T + np.diag([0, 0.1]), basis)
            line[:] = np.tensordot(solver, v[own], 1)
        kinds, self._lines = mechanism[self.drugs], dict[int, Floats]()
        # How well the others of its mechanism predict each drug: not at all, if they say nothing.
        weights, agreement, size = np.mean(u**2, axis=0), 0.0, 1e-30
        for kind in np.unique(kinds).tolist():
            own = lines[kinds == kind]
            self._lines[kind] = own.mean(axis=0)
            others = (own.sum(axis=0) - own)[:, 0] / max(len(own) - 1, 1)
            agreement += float(np.sum(weights * others * own[:, 0]))
            size += float(np.sum(weights * others**2))
        self._trust = np.float32(np.clip(agreement / size, 0, 1))

    def add(self, v: Floats, mechanism: Integers, position: Floats) -> None:
        """To the draws of each treatment that has a mechanism here."""
        for i in np.flatnonzero(np.isin(mechanism, list(self._lines))):
            level, slope = self._lines[mechanism[i]]
            v[i] += self._trust * (level + slope * position[i].clip(-1, 1))
