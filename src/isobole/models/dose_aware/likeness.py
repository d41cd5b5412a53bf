"""A drug that has been in no combination interacts like the others, above all of its mechanism."""

import numpy as np

from isobole.models.products import mirror
from isobole.numerics.arrays import Flags, Floats, Integers
from isobole.wells.space import Space


class Likeness:
    """The combined drugs' mean low-rank factors, as a line in dose, and each mechanism's own."""

    def __init__(
        self, space: Space, mechanism: Integers, is_combined: Flags, position: Floats,
        u: Floats, v: Floats,
    ) -> None:  # fmt: skip
        self.drugs = np.unique(space.drug[is_combined])
        lines = np.zeros((len(self.drugs), 2, *v.shape[1:]), np.float32)
        for line, drug in zip(lines, self.drugs, strict=True):
            own = np.flatnonzero(is_combined & (space.drug == drug))
            basis = np.stack([np.ones(len(own)), position[own]])
            solver = np.linalg.solve(basis @ basis.T + np.diag([0, 0.1]), basis)
            line[:] = np.tensordot(solver, v[own], 1)
        self._usual = lines.sum(axis=0) / (len(lines) + 1)
        kinds, self._lines = mechanism[self.drugs], dict[int, Floats]()
        # How well the others of its mechanism predict each drug: not at all, if they say nothing.
        weights, agreement, size = np.mean(u**2, axis=0), 0.0, 1e-30
        for kind in np.unique(kinds[kinds >= 0]).tolist():
            own = lines[kinds == kind] - self._usual
            self._lines[kind] = own.sum(axis=0) / (len(own) + 1)
            others = (own.sum(axis=0) - own)[:, 0] / len(own)
            agreement += float(np.sum(weights * others * own[:, 0]))
            size += float(np.sum(weights * others**2))
        self._trust = np.float32(np.clip(agreement / size, 0, 1))

    def add(self, v: Floats, rows: Integers, mechanism: Integers, position: Floats) -> None:
        """To the draws of the treatments in `rows`."""
        for i in rows:
            level, slope = self._usual + self._trust * self._lines.get(mechanism[i], 0)
            # Its own draws are from the prior, and must not give it a mean by chance.
            v[i] = mirror(v[i, :, : (v.shape[-1] + 1) // 2], v.shape[-1])
            v[i] += level + slope * position[i].clip(-1, 1)
