"""Probing: a search for synergy that needs no model, and that a model must beat."""

import numpy as np
from numpy.random import Generator

from isobole.numerics.arrays import Floats, Integers
from isobole.wells.space import Conditions

_ROOMY = 0.8  # More cells left than this make a well no more telling.
_SHIFT_WELLS, _PASSES = 4, 4  # A treatment's shift is shrunk by the weight of this many wells.


class Probing:
    """Each round, the matrices with the highest estimate plus its spread get their next well."""

    def __init__(self, combinations: Conditions, alone: Floats, rng: Generator) -> None:
        k, ends = combinations.sample, np.array([combinations.first, combinations.second])
        a, b = alone[k, ends]
        self._treatments = k * combinations.space.treatment_count + ends
        self._matrix = np.unique(combinations.matrix_keys, return_inverse=True)[1]
        # Both drugs act, and there is room left to kill.
        self._order = np.lexsort(((a + b) / 4 - np.minimum(a * b, _ROOMY), self._matrix))
        self._ties = rng.random(self._matrix.max() + 1)

    def estimates(self, rows: Integers, excess: Floats) -> Floats:
        """Each matrix's mean `excess` at the revealed `rows`, shrunk to 0 by one well's weight."""
        matrix, groups, count = self._matrix[rows], self._treatments[:, rows], len(self._ties)
        wells, shifts = np.bincount(groups.ravel()), np.zeros(groups.max(initial=-1) + 1)
        for _ in range(_PASSES):
            left = np.tile(excess - shifts[groups].sum(axis=0), 2)
            own = np.bincount(groups.ravel(), left) + wells * shifts
            shifts = (shifts + own / (wells + _SHIFT_WELLS)) / 2
        sums = np.bincount(matrix, excess - shifts[groups].sum(axis=0), count)
        return sums / (np.bincount(matrix, minlength=count) + 1)

    def next_rows(self, rows: Integers, excess: Floats, count: int) -> Integers:
        wells = np.bincount(self._matrix[rows], minlength=len(self._ties))
        spread = excess.std() if len(rows) else 0
        promise = self.estimates(rows, excess) + spread / np.sqrt(1 + wells) + 1e-9 * self._ties
        left = self._order[~np.isin(self._order, rows)]
        matrix = self._matrix[left]
        turn = np.arange(len(left)) - np.searchsorted(matrix, matrix)
        return left[np.lexsort((-promise[matrix], turn))[:count]]
