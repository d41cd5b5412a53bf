"""Many log-logistic curves, each at its posterior mode, with what each point does to it."""

import math

import numpy as np

from isobole.numerics.arrays import Floats, Integers
from isobole.numerics.jit import kernel, lean

TOP, BOTTOM, LOG_SLOPE, MIDPOINT = range(4)
SIZE = 4

_MOST_STEPS = 40

Points = tuple[Floats, Floats, Floats]
"""Natural log doses, which are minus infinity for no dose; viabilities; and their precisions."""


@lean
def _cost(points: Points, prior: Floats, at: Floats, terms: Floats) -> float:
    """Twice the negative log posterior. `terms` gets each point's gradient, then its fit."""
    x, y, precision = points
    slope, drop, cost = math.exp(at[LOG_SLOPE]), at[BOTTOM] - at[TOP], 0.0
    for i in range(len(x)):
        odds = min(max(slope * (x[i] - at[MIDPOINT]), -40.0), 40.0)
        effect = 1 / (1 + math.exp(-odds))
        bend = drop * effect * (1 - effect)
        terms[i, TOP], terms[i, BOTTOM] = 1 - effect, effect
        terms[i, LOG_SLOPE], terms[i, MIDPOINT] = bend * odds, -bend * slope
        terms[i, SIZE] = at[TOP] + drop * effect
        cost += precision[i] * (y[i] - terms[i, SIZE]) ** 2
    for j in range(SIZE):
        cost += ((at[j] - prior[0, j]) / prior[1, j]) ** 2
    return cost


@lean
def _linearise(points: Points, prior: Floats, at: Floats, terms: Floats, system: Floats) -> None:
    """`system` gets Gauss-Newton's covariance, and in its last row the descent."""
    _, y, precision = points
    for j in range(SIZE):
        for k in range(SIZE):
            system[j, k] = 0.0
        system[j, j] = 1 / prior[1, j] ** 2
        system[SIZE, j] = (prior[0, j] - at[j]) * system[j, j]
        for i in range(len(y)):
            weighted = precision[i] * terms[i, j]
            system[SIZE, j] += weighted * (y[i] - terms[i, SIZE])
            for k in range(SIZE):
                system[j, k] += weighted * terms[i, k]
    for pivot in range(SIZE):
        scale = 1 / system[pivot, pivot]
        system[pivot, pivot] = 1.0
        for k in range(SIZE):
            system[pivot, k] *= scale
        for j in range(SIZE):
            if j != pivot:
                factor, system[j, pivot] = system[j, pivot], 0.0
                for k in range(SIZE):
                    system[j, k] -= factor * system[pivot, k]


@lean
def _descend(points: Points, prior: Floats, at: Floats, terms: Floats, work: Floats) -> None:
    step, trial = work[SIZE + 1], work[SIZE + 2]
    best = _cost(points, prior, at, terms)
    for _ in range(_MOST_STEPS):
        _linearise(points, prior, at, terms, work)
        promised = 0.0
        for j in range(SIZE):
            step[j] = 0.0
            for k in range(SIZE):
                step[j] += work[j, k] * work[SIZE, k]
            promised += step[j] * work[SIZE, j]
        if not promised > 1e-4:
            return
        length, cost = 1 / max(1.0, abs(step[LOG_SLOPE]), abs(step[MIDPOINT]) / 2), math.inf
        while not cost < best - 0.2 * length * promised and length > 1e-4:
            for j in range(SIZE):
                trial[j] = at[j] + length * step[j]
            cost, length = _cost(points, prior, trial, terms), length / 2
        if not cost < best:
            break
        best = cost
        for j in range(SIZE):
            at[j] = trial[j]
    _cost(points, prior, at, terms)
    _linearise(points, prior, at, terms, work)


@kernel
def fit_lines(
    x: Floats, y: Floats, precision: Floats, starts: Integers, priors: Floats, found: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """Move each row of `found` to its curve's mode. `priors` has each curve's means, then sds.

    Returns each curve's covariance, and each point's fit, leverage and pull on the parameters.
    """
    covariances, pulls = np.empty((len(found), SIZE, SIZE)), np.zeros((len(x), SIZE))
    terms, work = np.empty((len(x), SIZE + 1)), np.empty((SIZE + 3, SIZE))
    fitted, leverages = np.empty(len(x)), np.zeros(len(x))
    for n in range(len(found)):
        low, high = starts[n], starts[n + 1]
        points = x[low:high], y[low:high], precision[low:high]
        _descend(points, priors[n], found[n], terms[low:high], work)
        for j in range(SIZE):
            for k in range(SIZE):
                covariances[n, j, k] = work[j, k]
        for i in range(low, high):
            fitted[i] = terms[i, SIZE]
            for j in range(SIZE):
                for k in range(SIZE):
                    pulls[i, j] += work[j, k] * terms[i, k] * precision[i]
                leverages[i] += pulls[i, j] * terms[i, j]
    return covariances, fitted, leverages, pulls
