"""MuSyC's likelihood for many guesses at once, with its four plateaus integrated out."""

import math

import numpy as np

from isobole.numerics.arrays import Floats, Integers
from isobole.numerics.jit import kernel, lean

LOG_SLOPE, MIDPOINT, LOG_ALPHA, LOG_NOISE, SIZE = 0, 2, 4, 6, 7
"""Where a guess has them. The first three are pairs, one for each drug. A drug's alpha is what
its partner does to its potency."""
STATES = 4
"""Unaffected, affected by drug 1, by drug 2, and by both."""

_PLATEAU_MEANS, _PLATEAU_SDS = (1.0, 0.35, 0.35, 0.25), (0.3, 0.45, 0.45, 0.45)
_BELOW_ZERO = 0.05  # The sd by which a plateau may lie under 0.


@lean
def _plateaus(system: Floats, normals: Floats, out: Floats) -> float:
    """Draw from the Gaussian in `system`, whose last row is its shift. Gives its log integral."""
    integral = 0.0
    for i in range(STATES + 1):
        for j in range(min(i + 1, STATES)):
            value = system[i, j]
            for k in range(j):
                value -= system[i, k] * system[j, k]
            system[i, j] = math.sqrt(value) if i == j else value / system[j, j]
    for i in range(STATES - 1, -1, -1):
        integral += 0.5 * system[STATES, i] ** 2 - math.log(system[i, i])
        value = system[STATES, i] + normals[i]
        for k in range(i + 1, STATES):
            value -= system[k, i] * out[k]
        out[i] = value / system[i, i]
        integral -= 0.5 * (min(out[i], 0.0) / _BELOW_ZERO) ** 2
    return integral


@kernel
def log_likelihoods(
    guesses: Floats, x: Floats, places: Integers, cells: Floats, extra: Floats, normals: Floats
) -> Floats:
    """For each guess: the log likelihood, then a draw of the plateaus, made from `normals`.

    `x` has a row of log doses for each drug, and `places` each cell's positions in them. `cells`
    has rows of viability and precision. `extra` is the replicates' weighted squares and degrees.
    """
    count = cells.shape[1]
    out, system = np.empty((len(guesses), STATES + 1)), np.empty((STATES + 1, STATES))
    loads, rates, shares = np.empty(x.shape), np.empty((2, count)), np.empty((STATES + 1, count))
    squares = extra[0]
    for i in range(count):
        shares[STATES, i] = cells[0, i]
        squares += cells[1, i] * cells[0, i] ** 2
    for n in range(len(guesses)):
        guess = guesses[n]
        for drug in range(2):
            slope = math.exp(guess[LOG_SLOPE + drug])
            for k in range(x.shape[1]):
                loads[drug, k] = math.exp(min(slope * (x[drug, k] - guess[MIDPOINT + drug]), 60.0))
            for i in range(count):
                rates[drug, i] = loads[drug, places[drug, i]]
        boost1 = math.exp(min(math.exp(guess[LOG_SLOPE]) * guess[LOG_ALPHA], 60.0))
        boost2 = math.exp(min(math.exp(guess[LOG_SLOPE + 1]) * guess[LOG_ALPHA + 1], 60.0))
        for i in range(count):
            # The steady state of the cycle of four states, with every reverse rate 1.
            a, b = rates[0, i], rates[1, i]
            a2, b2 = a * boost1, b * boost2
            none, first, second = 2 + a2 + b2, 2 * a + a2 * (a + b), 2 * b + b2 * (a + b)
            both = a2 * b2 * (a + b) + a2 * b + a * b2
            scale = 1 / (none + first + second + both)
            shares[0, i], shares[1, i] = none * scale, first * scale
            shares[2, i], shares[3, i] = second * scale, both * scale
        weight = math.exp(-2 * guess[LOG_NOISE])
        for j in range(STATES + 1):
            for k in range(min(j + 1, STATES)):
                total = 0.0
                for i in range(count):
                    total += cells[1, i] * shares[j, i] * shares[k, i]
                system[j, k] = weight * total
        for j in range(STATES):
            system[j, j] += 1 / _PLATEAU_SDS[j] ** 2
            system[STATES, j] += _PLATEAU_MEANS[j] / _PLATEAU_SDS[j] ** 2
        fit = _plateaus(system, normals[n], out[n, 1:]) - 0.5 * weight * squares
        out[n, 0] = fit - (count + extra[1]) * guess[LOG_NOISE]
    return out
