"""A Gibbs sampler's basic step: drawing up to 16 coefficients of a Gaussian regression."""

import numpy as np
from numpy.random import Generator

from isobole.numerics.arrays import Floats
from isobole.numerics.jit import as_index, inner
from isobole.numerics.lanes import WIDTH, filled, row, set_row

BATCH = 256
"""Rows of features gathered at a time: few enough to stay in the first-level cache."""

SHIFT = WIDTH
"""A system is a table of 17 rows: the precision matrix, then the precision times the mean."""

# These keep a nearly singular float32 matrix positive definite.
RIDGE, LEAST_PIVOT = np.float32(1 + 1e-5), np.float32(1e-12)


@inner
def clear(system: Floats) -> None:
    for index in range(WIDTH + 1):
        set_row(system, index, filled(0))


@inner
def add_outer_products(system: Floats, features: Floats, count: int, size: int) -> None:
    """Add the first `count` rows' outer products to the first `size` rows of `system`."""
    for top in range(0, size, 4):
        first = second = third = fourth = filled(0)
        column = as_index(top)
        for index in range(as_index(count)):
            feature = row(features, index)
            first += feature * features[index, column]
            second += feature * features[index, column + as_index(1)]
            third += feature * features[index, column + as_index(2)]
            fourth += feature * features[index, column + as_index(3)]
        set_row(system, top, row(system, top) + first)
        set_row(system, top + 1, row(system, top + 1) + second)
        set_row(system, top + 2, row(system, top + 2) + third)
        set_row(system, top + 3, row(system, top + 3) + fourth)


@inner
def draw_row(system: Floats, size: int, table: Floats, index: int, rng: Generator) -> None:
    """Draw the first `size` entries of `table[index]` from `system`, which is used up."""
    for j in range(size):
        system[j, j] *= RIDGE
    for j in range(size):
        inverse_root = np.float32(1) / np.sqrt(max(system[j, j], LEAST_PIVOT))
        factor = row(system, j) * inverse_root
        set_row(system, j, factor)
        for i in range(j + 1, size):
            set_row(system, i, row(system, i) - factor * system[j, i])
        solved = system[SHIFT, j] * inverse_root
        set_row(system, SHIFT, row(system, SHIFT) - factor * solved)
        system[j, j] = inverse_root
        table[index, j] = solved + rng.standard_normal()
    for j in range(size - 1, -1, -1):
        value = table[index, j]
        for i in range(j + 1, size):
            value -= system[j, i] * table[index, i]
        table[index, j] = value * system[j, j]
