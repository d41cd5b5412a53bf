"""The likelihood of wells around their cells' mean viability, on `Lanes`."""

import math
from typing import NamedTuple

import numpy as np

from isobole.numerics.arrays import Floats, Integers
from isobole.numerics.chain_lanes import Lanes, Rows, exp, log, spread, where
from isobole.numerics.jit import as_int, lean

LIKELIHOODS = ("normal", "student", "robust")
_NORMAL, _STUDENT, _ = range(len(LIKELIHOODS))
STUDENT_DEGREES = 4.0

# A cell's columns: two places (len(x) for no drug), its entry of the field or -1, and the end of
# its wells. Then its rows: f and the gradient by it; f as a share of its ceiling, and that share's
# derivatives by Bliss's value and by the link's two arguments; and what is added to f in the wells'
# mean, which becomes its gradient.
FIRST, SECOND, ENTRY, END = range(4)
MEAN, BY_MEAN, SHARE, PER_BLISS, PER_LINK1, PER_LINK2, _PRECISION, CELL_SHIFT, CELL_ROWS = range(9)

_FACTORS_A_LOG = 12  # A product of this many cannot leave the range of a float.


class Noise(NamedTuple):
    """The squared scale is sigma² (f + lambda) / (1 + normalised lambda) + floor."""

    likelihood: int
    normalised: float
    floor: float
    tail_start: float
    """Of the robust likelihood, in units of the scale."""
    tail_exponent: float


@lean
def _robust_well(squared: Lanes, noise: Noise) -> tuple[Lanes, Lanes]:
    """The log-Pareto-tailed normal at a squared residual, and the well's weight."""
    limit, edge, power = noise.tail_start**2, math.log(noise.tail_start), noise.tail_exponent + 1
    size = 0.5 * log(max(squared, limit))
    tail = edge - size - 0.5 * limit - power * log(size / edge)
    central = squared < limit
    return where(central, -0.5 * squared, tail), where(central, 1, (1 + power / size) / squared)


@lean
def _wells(likelihood: int, noise: Noise, cells: Integers, viability: Floats, means: Rows) -> Lanes:
    """The log likelihood. A cell's precision gives way to the gradient by its variance."""
    value = spread(0.0)
    precisions = tails = spread(1.0)
    well = factors = 0
    for cell in range(len(cells)):
        at = means + CELL_ROWS * cell
        f, precision = at[MEAN] + at[CELL_SHIFT], at[_PRECISION]
        pull, misfit = spread(0.0), spread(well - cells[cell, END])
        while well < cells[cell, END]:
            residual = viability[np.uintp(well)] - f
            squared = residual * residual * precision
            if likelihood == _STUDENT:
                tail = 1.0 + squared * (1 / STUDENT_DEGREES)
                weight, tails = (1 + 1 / STUDENT_DEGREES) / tail, tails * tail
            elif likelihood == _NORMAL:
                weight, value = spread(1.0), value - 0.5 * squared
            else:
                term, weight = _robust_well(squared, noise)
                value += term
            pull, misfit = pull + weight * residual, misfit + weight * squared
            precisions, well, factors = precisions * precision, well + 1, factors + 1
            if factors == _FACTORS_A_LOG or well == len(viability):
                value += 0.5 * log(precisions)
                if likelihood == _STUDENT:
                    value -= 0.5 * (STUDENT_DEGREES + 1) * log(tails)
                precisions, tails, factors = spread(1.0), spread(1.0), 0
        at[CELL_SHIFT], at[_PRECISION] = pull * precision, 0.5 * misfit * precision
    return value


@lean
def log_likelihood(
    noise: Noise,
    cells: Integers,
    viability: Floats,
    log_sigma: Lanes,
    log_ratio: Lanes,
    means: Rows,
) -> tuple[Lanes, Lanes, Lanes]:
    """Less its constant, and with its gradients by log sigma and log lambda.

    Short passes over the cells let the processor work on several at once.
    """
    ratio = exp(log_ratio)
    shrink = 1.0 / (1.0 + noise.normalised * ratio)
    scale = exp(2.0 * log_sigma) * shrink
    for cell in range(len(cells)):
        at = means + CELL_ROWS * cell
        at[_PRECISION] = 1.0 / (scale * (at[MEAN] + ratio) + noise.floor)
    if noise.likelihood == _STUDENT:  # As a constant, it gets a compiled loop of its own.
        value = _wells(as_int(_STUDENT), noise, cells, viability, means)
    elif noise.likelihood == _NORMAL:
        value = _wells(as_int(_NORMAL), noise, cells, viability, means)
    else:
        value = _wells(noise.likelihood, noise, cells, viability, means)
    by_scale = by_offset = spread(0.0)
    for cell in range(len(cells)):
        at = means + CELL_ROWS * cell
        by_f = at[_PRECISION] * scale
        at[BY_MEAN] = at[CELL_SHIFT] + by_f
        by_scale, by_offset = by_scale + by_f * (at[MEAN] + ratio), by_offset + by_f
    return value, 2.0 * by_scale, ratio * (by_offset - by_scale * noise.normalised * shrink)
