"""What the models' predictions share, for many conditions and draws at once."""

import numpy as np

from isobole.numerics.arrays import Floats, Integers
from isobole.numerics.jit import as_index, kernel


def mirror(halves: Floats, count: int) -> Floats:
    """`count` draws along the last axis, each followed by its negative so that they average 0."""
    both = np.stack([halves, -halves], axis=-1, dtype=np.float32)
    return np.ascontiguousarray(both.reshape(*halves.shape[:-1], 2 * halves.shape[-1])[..., :count])


@kernel
def triple_products(
    samples: Floats, treatments: Floats, sample: Integers, first: Integers, second: Integers
) -> Floats:
    """Sum `samples[k] * treatments[i] * treatments[j]` over dimensions; draws are the last axis."""
    _, rank, draws = samples.shape
    products = np.zeros((len(sample), draws), np.float32)
    for n in range(len(sample)):
        k, i, j = as_index(sample[n]), as_index(first[n]), as_index(second[n])
        for t in range(rank):
            for s in range(draws):
                products[n, s] += samples[k, t, s] * treatments[i, t, s] * treatments[j, t, s]
    return products
