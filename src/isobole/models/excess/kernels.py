"""Putting the synergy model's terms together, for many conditions and draws at once."""

from typing import NamedTuple

import numpy as np

from isobole.numerics.arrays import Floats, Integers
from isobole.numerics.jit import as_index, inner, kernel


class Level(NamedTuple):
    """Pairs' or matrices' lanes: their shapes, amplitude and strong synergy. Draws come last."""

    measured: Floats
    step: float
    rows: Integers
    """Each condition's row of `measured`, or -1."""
    prior: Floats
    """Sets of draws for the others. The last lane is uniform: below `chance`, it is strong."""
    sets: Integers
    chance: Floats


class Factors(NamedTuple):
    propensity: Floats
    """By treatment and draw."""
    first: Integers
    second: Integers
    amplitude: Floats
    """By sample and draw."""
    sample: Integers


@kernel
def add_interactions(
    totals: Floats,
    doubt: Floats,
    liked: Floats,
    shapes: Floats,
    forms: Floats,
    form: Floats,
    pair: Level,
    matrix: Level,
    factors: Factors,
) -> None:
    """Turn draws of what is borrowed into those of synergy. `doubt` scales the former's spread.

    `liked` is what mechanisms add, or one row of zeros.
    """
    draws, has_liked = totals.shape[1], len(liked) == len(totals)
    strong = np.empty(draws, np.float32)
    of_pair, of_matrix = np.empty((3, draws), np.float32), np.empty((3, draws), np.float32)
    for n in range(len(totals)):
        strong[:] = 0
        for t in range(len(form)):
            for s in range(draws):
                strong[s] += forms[n, t] * form[t, s]
        _gather(pair, n, shapes, of_pair)
        _gather(matrix, n, shapes, of_matrix)
        i, j = as_index(factors.first[n]), as_index(factors.second[n])
        k, mean = as_index(factors.sample[n]), np.float32(0)
        for s in range(draws):
            mean += totals[n, s]
        mean, is_measured = mean / np.float32(draws), matrix.rows[n] >= 0
        for s in range(draws):
            propensity = factors.propensity[i, s] * factors.propensity[j, s]
            shared = (
                liked[n * has_liked, s] + propensity * of_pair[0, s] + of_pair[2, s] * strong[s]
            )
            # A strong pair raises its drugs' odds, but is not for that strong twice over.
            is_own = np.float32((of_pair[2, s] == 0) | is_measured)
            own = propensity * of_matrix[0, s] + is_own * of_matrix[2, s] * strong[s]
            amplitude = factors.amplitude[k, s] + of_matrix[1, s]
            borrowed = mean + mean * of_matrix[1, s] + doubt[n] * (totals[n, s] - mean)
            totals[n, s] = borrowed + amplitude * shared + own


@inner
def _gather(level: Level, n: int, shapes: Floats, lanes: Floats) -> None:
    """Fill `lanes` with a condition's shapes times its effects, its amplitude and its strength."""
    measured, prior, size, draws = (
        level.measured,
        level.prior,
        level.prior.shape[1] - 2,
        len(lanes[0]),
    )
    lanes[0] = 0
    if level.rows[n] >= 0:
        row, step = as_index(level.rows[n]), np.float32(level.step)
        for t in range(size):
            shape = shapes[n, t] * step
            for s in range(draws):
                lanes[0, s] += shape * np.float32(measured[row, t, s])
        for s in range(draws):
            lanes[1, s] = step * np.float32(measured[row, size, s])
            lanes[2, s] = step * np.float32(measured[row, size + 1, s])
    else:
        row, inverse = as_index(level.sets[n]), np.float32(1) / level.chance[n]
        for t in range(size):
            shape = shapes[n, t]
            for s in range(draws):
                lanes[0, s] += shape * prior[row, t, s]
        for s in range(draws):
            place = prior[row, size + 1, s] * inverse
            lanes[1, s] = prior[row, size, s]
            lanes[2, s] = np.float32(place < 1) * (np.float32(1.55) - place)
