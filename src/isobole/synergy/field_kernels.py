"""The pieces of the mean surface, on `Lanes`: single agents, the latent field and its link.

Matrices are rows in C order, and only the lower triangle of a square one is used.
"""

import math

from isobole.numerics.arrays import Floats
from isobole.numerics.chain_lanes import Lanes, Rows, exp, log, spread, sqrt
from isobole.numerics.jit import lean

KERNELS = ("matern12", "matern32", "matern52", "squared-exponential", "rational-quadratic")
_MATERN12, _MATERN32, _MATERN52, _SQUARED_EXPONENTIAL, _ = range(len(KERNELS))

LN10 = math.log(10)
_JITTER = 1e-10


@lean
def logistic(t: Lanes) -> tuple[Lanes, Lanes]:
    """S(t) and 1 - S(t), each accurate where the other rounds to 1."""
    odds = exp(max(min(t, 100.0), -100.0))
    rest = 1.0 / (1.0 + odds)
    return odds * rest, rest


@lean
def link(p: Lanes, q: Lanes, z: Lanes, b1: Lanes, b2: Lanes) -> tuple[Lanes, ...]:
    """Viability where Bliss gives p = 1 - q, and its derivatives by p, b1 z and b2 z."""
    e1, e2 = exp(min(b1 * z, 200.0)), exp(min(b2 * z, 200.0))
    r1, r2 = 1.0 / (q + p * e1), 1.0 / (q + p * e2)
    a, b = p * e1 * r1, p * e2 * r2
    by_p = a - b + a * r1 + q * r2 * e2 * r2
    return p * a + q * b, by_p, p * a * q * r1, q * b * q * r2


@lean
def _correlation(kernel: int, r: Lanes, alpha: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """At distance r in length scales, with its derivatives by log length scale and log alpha."""
    zero = spread(0.0)
    if kernel == _MATERN32:
        t = math.sqrt(3) * r
        decay = exp(-t)
        return (1.0 + t) * decay, t * t * decay, zero
    if kernel == _MATERN12:
        decay = exp(-r)
        return decay, r * decay, zero
    if kernel == _MATERN52:
        t = math.sqrt(5) * r
        decay, third = exp(-t), t * t * (1 / 3)
        return (1.0 + t + third) * decay, third * (1.0 + t) * decay, zero
    if kernel == _SQUARED_EXPONENTIAL:
        decay = exp(-0.5 * r * r)
        return decay, r * r * decay, zero
    base = 1.0 + 0.5 * r * r / alpha
    exponent = -alpha * log(base)
    value, pull = exp(exponent), r * r / base
    return value, value * pull, value * (exponent + 0.5 * pull)


@lean
def factorise(
    kernel: int, x: Floats, start: int, n: int, hyper: tuple[Lanes, Lanes, Lanes], factor: Rows
) -> None:
    """The Cholesky factor of the covariance of n doses of `x`, from `start`.

    `hyper` is the variance, 1 / length and alpha. Three more n x n matrices follow the factor: the
    covariance's derivatives by their logs. Then come the n reciprocals of its diagonal.
    """
    variance, inverse_length, alpha = hyper
    area = n * n
    reciprocals = factor + 4 * area
    for i in range(n):
        for j in range(i):
            value, by_length, by_alpha = _correlation(
                kernel, abs(x[start + i] - x[start + j]) * inverse_length, alpha
            )
            entry = factor + (i * n + j)
            entry[0] = entry[area] = variance * value
            entry[2 * area], entry[3 * area] = variance * by_length, variance * by_alpha
    for j in range(n):
        pivot_row, pivot = factor + j * n, variance + _JITTER
        for k in range(j):
            pivot -= pivot_row[k] * pivot_row[k]
        pivot_row[j] = sqrt(max(pivot, 0.01 * _JITTER))
        reciprocals[j] = 1.0 / pivot_row[j]
        for i in range(j + 1, n):
            row = factor + i * n
            rest = row[j]
            for k in range(j):
                rest -= row[k] * pivot_row[k]
            row[j] = rest * reciprocals[j]


@lean
def pull_back_factor(
    factor: Rows, by_factor: Rows, n: int, variance: Lanes
) -> tuple[Lanes, Lanes, Lanes]:
    """From a gradient by the factor, which is used up, to one by the three log hyperparameters."""
    area = n * n
    reciprocals = factor + 4 * area
    by_variance = by_length = by_alpha = spread(0.0)
    for j in range(n - 1, -1, -1):
        pivot_row, by_pivot_row = factor + j * n, by_factor + j * n
        by_pivot = by_pivot_row[j]
        for i in range(j + 1, n):
            row, by_row = factor + i * n, by_factor + i * n
            by_entry = by_row[j] * reciprocals[j]
            by_pivot -= by_entry * row[j]
            by_variance += by_entry * row[area + j]
            by_length += by_entry * row[2 * area + j]
            by_alpha += by_entry * row[3 * area + j]
            for k in range(j):
                by_row[k] -= by_entry * pivot_row[k]
                by_pivot_row[k] -= by_entry * row[k]
        by_pivot *= reciprocals[j]
        by_variance += 0.5 * by_pivot * variance
        for k in range(j):
            by_pivot_row[k] -= by_pivot * pivot_row[k]
    return by_variance, by_length, by_alpha


@lean
def colour(left: Rows, right: Rows, white: Rows, n1: int, n2: int, half: Rows, field: Rows) -> None:
    """field = left white right', by way of half = white right'."""
    for i in range(n1):
        for j in range(n2):
            value = spread(0.0)
            for k in range(j + 1):
                value += white[i * n2 + k] * right[j * n2 + k]
            half[i * n2 + j] = value
    for i in range(n1):
        for j in range(n2):
            value = spread(0.0)
            for k in range(i + 1):
                value += left[i * n1 + k] * half[k * n2 + j]
            field[i * n2 + j] = value


@lean
def pull_back_left(left: Rows, half: Rows, by_field: Rows, n1: int, n2: int, by_left: Rows) -> None:
    """Undo the second product of `colour`. `by_field` becomes the gradient by `half`."""
    for i in range(n1):
        for k in range(i + 1):
            value = spread(0.0)
            for j in range(n2):
                value += by_field[i * n2 + j] * half[k * n2 + j]
            by_left[i * n1 + k] = value
    for k in range(n1):
        for j in range(n2):
            value = spread(0.0)
            for i in range(k, n1):
                value += left[i * n1 + k] * by_field[i * n2 + j]
            by_field[k * n2 + j] = value


@lean
def pull_back_right(
    right: Rows, white: Rows, by_half: Rows, n1: int, n2: int, by_right: Rows, by_white: Rows
) -> None:
    """Undo the first product of `colour`."""
    for j in range(n2):
        for k in range(j + 1):
            value = spread(0.0)
            for i in range(n1):
                value += by_half[i * n2 + j] * white[i * n2 + k]
            by_right[j * n2 + k] = value
    for i in range(n1):
        for k in range(n2):
            value = spread(0.0)
            for j in range(k, n2):
                value += by_half[i * n2 + j] * right[j * n2 + k]
            by_white[i * n2 + k] = value
