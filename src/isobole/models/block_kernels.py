"""One Gibbs update for any term that is linear in a row of coefficients."""

from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from isobole.numerics.arrays import Floats, Integers
from isobole.numerics.jit import as_index, as_int, kernel, lean
from isobole.numerics.lanes import WIDTH, filled, row, set_row, total
from isobole.numerics.regression import BATCH, SHIFT, add_outer_products, clear, draw_row


class Term(NamedTuple):
    """Entry n, in group g, adds `gain * values[g] . (left[left_row[n]] * right[right_row[n]])`.

    `gain` is indexed by cell, like the residuals. Entries are sorted by group.
    """

    offsets: Integers
    cell: Integers
    gain: Floats
    left: Floats
    left_row: Integers
    right: Floats
    right_row: Integers


class Prior(NamedTuple):
    """`(values[g] - mean) * lane_root * group_root[g]` is standard normal.

    Where `coupling` has columns, its row g is instead that quantity's precision with the groups
    from `first_coupled[g]` on.
    """

    mean: Floats
    lane_root: Floats
    group_root: Floats
    first_coupled: Integers
    coupling: Floats


class Residuals(NamedTuple):
    """Each cell's measurement less its fitted value, and the square root of its precision."""

    value: Floats
    root_weight: Floats


@kernel
def draw_groups(
    values: Floats, first: int, size: int, term: Term, prior: Prior, fit: Residuals, rng: Generator
) -> None:
    """Redraw `values[first:, :size]` one group after another, keeping the residuals true."""
    offsets, cell, gain, left, left_row, right, right_row = term
    mean, lane_root, group_root, first_coupled, coupling = prior
    residual, root_weight = fit
    system, features = (
        np.empty((WIDTH + 1, WIDTH), np.float32),
        np.empty((BATCH, WIDTH), np.float32),
    )
    for g in range(first, len(values)):
        clear(system)
        shift, begin, end = filled(0), as_int(offsets[g]), as_int(offsets[g + 1])
        for start in range(begin, end, BATCH):
            count = min(BATCH, end - start)
            for n in range(count):
                entry = as_index(start + n)
                c = cell[entry]
                feature = row(left, left_row[entry]) * row(right, right_row[entry])
                feature = feature * (gain[c] * root_weight[c])
                set_row(features, n, feature)
                shift += feature * (residual[c] * root_weight[c])
            add_outer_products(system, features, count, size)

        own_precision, pull = 1.0, row(values, g) - row(mean, 0)
        if coupling.shape[1]:
            own_precision, pull = coupling[g, g - first_coupled[g]], filled(0)
            for m in range(min(coupling.shape[1], len(values) - first_coupled[g])):
                pull += (row(values, first_coupled[g] + m) - row(mean, 0)) * coupling[g, m]
        root = row(lane_root, 0) * group_root[g]
        set_row(system, SHIFT, shift - pull * root * root)
        for t in range(size):
            system[t, t] += own_precision * (lane_root[0, t] * group_root[g]) ** 2

        set_row(features, 0, filled(0))
        draw_row(system, size, features, as_int(0), rng)
        move_group(values, g, row(features, 0), term, residual)


@lean
def move_group(values: Floats, group: int, change: Any, term: Term, residual: Floats) -> None:
    """Add a row to a group's values, keeping the residuals true."""
    set_row(values, group, row(values, group) + change)
    _subtract_group(change, group, term, residual)


@lean
def _subtract_group(coefficients: Any, group: int, term: Term, residual: Floats) -> None:
    offsets, cell, gain, left, left_row, right, right_row = term
    for entry in range(as_index(offsets[group]), as_index(offsets[group + 1])):
        feature = row(left, left_row[entry]) * row(right, right_row[entry])
        residual[cell[entry]] -= gain[cell[entry]] * total(feature * coefficients)


@kernel
def subtract_term(values: Floats, term: Term, residual: Floats) -> None:
    """Take the term's part of each cell's fitted value from `residual`."""
    for g in range(len(values)):
        _subtract_group(row(values, g), g, term, residual)


@kernel
def lane_squares(values: Floats, mean: Floats, group_weights: Floats) -> Floats:
    """Each lane's weighted sum of squares about the mean."""
    sums, part = np.zeros(WIDTH), np.empty((1, WIDTH), np.float32)
    for start in range(0, len(values), BATCH):  # Long sums would lose digits in single precision.
        squares = filled(0)
        for g in range(as_index(start), as_index(min(start + BATCH, len(values)))):
            apart = row(values, g) - row(mean, 0)
            squares += apart * apart * group_weights[g]
        set_row(part, 0, squares)
        for lane in range(WIDTH):
            sums[lane] += part[0, lane]
    return sums


@kernel
def group_squares(values: Floats, mean: Floats, lane_weights: Floats) -> Floats:
    """Each group's weighted sum of squares about the mean."""
    sums = np.empty(len(values), np.float32)
    for g in range(len(values)):
        apart = row(values, g) - row(mean, 0)
        sums[g] = total(apart * apart * row(lane_weights, 0))
    return sums
