"""The Gibbs update of `block_kernels` for groups that share no cell, sixteen at a time.

A screen has a group for each pair and matrix, mostly of a few cells. One group's Cholesky factor
is a chain of steps that wait for each other, so here each lane holds another group.
"""

import numpy as np

from isobole.models.block_kernels import Prior, Residuals, Term, move_group
from isobole.numerics.arrays import Floats, Integers
from isobole.numerics.jit import as_index, as_int, kernel, lean
from isobole.numerics.lanes import WIDTH, filled, row, set_row, sqrt
from isobole.numerics.regression import LEAST_PIVOT, RIDGE

_CELLS_AT_A_TIME = 12
_SIDE = WIDTH + 1  # Row `size` of a system, and of a cell's features, is for the residual.


@kernel
def draw_disjoint_groups(
    values: Floats,
    size: int,
    order: Integers,
    term: Term,
    prior: Prior,
    fit: Residuals,
    normals: Floats,
) -> None:
    """Redraw the groups in `order`, which should put those of like size together.

    `normals` has `size` rows of standard normal numbers for every sixteen groups.
    """
    system = np.empty((_SIDE * _SIDE, WIDTH), np.float32)
    features = np.zeros((_CELLS_AT_A_TIME * _SIDE, WIDTH), np.float32)
    changes = np.zeros((WIDTH, WIDTH), np.float32)
    for first in range(0, len(order), WIDTH):
        groups, longest = order[first : first + WIDTH], 0
        for g in groups:
            longest = max(longest, as_int(term.offsets[g + 1]) - as_int(term.offsets[g]))
        _start_from_prior(system, size, groups, values, prior, changes)
        for start in range(0, longest, _CELLS_AT_A_TIME):
            count = min(_CELLS_AT_A_TIME, longest - start)
            _gather(features, size, groups, start, count, term, fit, changes)
            _add_products(system, size, features, count)
        _factorise(system, size)
        _solve(system, size, normals, first // WIDTH * size)
        for lane in range(WIDTH):
            set_row(changes, lane, filled(0))
            for t in range(as_index(size)):
                changes[lane, t] = system[as_index(size * _SIDE) + t, lane]
        for lane, g in enumerate(groups):
            move_group(values, g, row(changes, lane), term, fit.value)


@lean
def _start_from_prior(
    system: Floats, size: int, groups: Integers, values: Floats, prior: Prior, spare: Floats
) -> None:
    """Lanes past the last group repeat it, with no cells."""
    for lane in range(WIDTH):
        g = groups[min(lane, len(groups) - 1)]
        spare[0, lane] = prior.group_root[g] ** 2
        for t in range(as_index(size)):
            system[as_index(size * _SIDE) + t, lane] = values[g, t]
    for a in range(size):
        for b in range(a):
            set_row(system, a * _SIDE + b, filled(0))
        precision = row(spare, 0) * prior.lane_root[0, a] ** 2
        set_row(system, a * _SIDE + a, precision)
        shift = size * _SIDE + a
        set_row(system, shift, (prior.mean[0, a] - row(system, shift)) * precision)


@lean
def _gather(
    features: Floats,
    size: int,
    groups: Integers,
    start: int,
    count: int,
    term: Term,
    fit: Residuals,
    spare: Floats,
) -> None:
    """Each group's `count` cells from `start` on, weighted, and 0 where it has no more."""
    offsets, cell, gain, left, left_row, right, right_row = term
    for n in range(count):
        for lane in range(WIDTH):
            g, feature, residual = groups[min(lane, len(groups) - 1)], filled(0), np.float32(0)
            entry = as_index(offsets[g] + start + n)
            if entry < offsets[g + 1]:
                c = cell[entry]
                feature = row(left, left_row[entry]) * row(right, right_row[entry])
                feature = feature * (gain[c] * fit.root_weight[c])
                residual = fit.value[c] * fit.root_weight[c]
            set_row(spare, lane, feature)
            features[as_index(n * _SIDE + size), lane] = residual
        for t in range(as_index(size)):
            for lane in range(WIDTH):
                features[as_index(n * _SIDE) + t, lane] = spare[lane, t]


@lean
def _add_products(system: Floats, size: int, features: Floats, count: int) -> None:
    for a in range(size + 1):
        for b in range(min(a + 1, size)):
            entry = row(system, a * _SIDE + b)
            for n in range(count):
                entry += row(features, n * _SIDE + a) * row(features, n * _SIDE + b)
            set_row(system, a * _SIDE + b, entry)


@lean
def _factorise(system: Floats, size: int) -> None:
    """Cholesky's, with each pivot inverted. The shift's row comes out solved forwards."""
    for j in range(size):
        pivot = j * _SIDE + j
        set_row(system, pivot, row(system, pivot) * RIDGE)
        for i in range(j, size + 1):
            entry = row(system, i * _SIDE + j)
            for t in range(j):
                entry = entry - row(system, i * _SIDE + t) * row(system, j * _SIDE + t)
            set_row(system, i * _SIDE + j, entry)
        set_row(system, pivot, 1 / sqrt(max(row(system, pivot), LEAST_PIVOT)))
        for i in range(j + 1, size + 1):
            set_row(system, i * _SIDE + j, row(system, i * _SIDE + j) * row(system, pivot))


@lean
def _solve(system: Floats, size: int, normals: Floats, first: int) -> None:
    for j in range(size - 1, -1, -1):
        entry = row(system, size * _SIDE + j) + row(normals, first + j)
        for i in range(size - 1, j, -1):
            entry = entry - row(system, i * _SIDE + j) * row(system, size * _SIDE + i)
        set_row(system, size * _SIDE + j, entry * row(system, j * _SIDE + j))
