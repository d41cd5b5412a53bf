"""Student-t noise as a normal whose precision each cell draws for itself."""

import numpy as np

from isobole.numerics.arrays import Floats, Integers
from isobole.numerics.jit import as_index, kernel


@kernel
def mix_weights(
    gammas: Floats,
    tails: float,
    residual: Floats,
    weights: Floats,
    group: Integers,
    precisions: Floats,
) -> Floats:
    """Turn `gammas` into the cells' weights, and give each group's count and weighted squares."""
    sums = np.zeros((2, len(precisions)))
    for c in range(len(residual)):
        own, square = as_index(group[c]), residual[c] * residual[c]
        gammas[c] *= 2 * weights[c] / (tails + square * weights[c] * precisions[own])
        sums[0, own] += 1
        sums[1, own] += gammas[c] * square
    return sums
