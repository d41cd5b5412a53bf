"""Each matrix's synergy as a whole: the mean over its conditions, draw by draw."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from isobole.models.protocol import Draws
from isobole.numerics.arrays import Flags, Floats, Integers
from isobole.wells.space import Conditions

_WELLS_AT_A_TIME = 2048


class WholeMatrices(NamedTuple):
    """Conditions sorted by matrix. Matrix m is rows `offsets[m]:offsets[m + 1]`."""

    conditions: Conditions
    offsets: Integers

    @classmethod
    def around(cls, wells: Conditions, counts: Callable[[Conditions], Flags]) -> "WholeMatrices":
        """The matrices of these combinations, with each of their conditions that `counts`."""
        space, own = wells.space, wells[np.unique(wells.matrix_keys, return_index=True)[1]]
        starts, levels = space.first_treatment, np.diff(space.first_treatment)
        one, other = space.drug[own.first], space.drug[own.second]
        sizes = levels[one] * levels[other]
        matrix = np.repeat(np.arange(len(own)), sizes)
        place = np.arange(len(matrix)) - (np.cumsum(sizes) - sizes)[matrix]
        row, column = np.divmod(place, levels[other][matrix])
        grid = Conditions.of(
            space, own.sample[matrix], starts[one][matrix] + row, starts[other][matrix] + column
        )
        kept = counts(grid)
        firsts = np.unique(matrix[kept], return_index=True)[1]
        return cls(grid[kept], np.append(firsts, kept.sum()))

    def drawn(
        self, synergy: Callable[[Conditions], Draws]
    ) -> Iterator[tuple[Draws, Floats, Integers]]:
        """In runs: the conditions' draws, their matrices' means, and each one's row among those."""
        cuts = np.searchsorted(self.offsets, np.arange(0, self.offsets[-1], _WELLS_AT_A_TIME))
        cuts = np.union1d(cuts, len(self.offsets) - 1)
        for first, last in pairwise(cuts):
            offsets = self.offsets[first : last + 1]
            draws, sizes = synergy(self.conditions[offsets[0] : offsets[-1]]), np.diff(offsets)
            matrix = np.repeat(np.arange(len(sizes)), sizes)
            weights = (1 / sizes[matrix]).astype(np.float32)
            yield (
                draws,
                csr_array((weights, np.arange(len(matrix)), offsets - offsets[0])) @ draws.mean,
                matrix,
            )
