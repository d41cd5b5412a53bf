"""The log posterior density of one experiment, its gradient, and the surfaces of its draws.

The parameters are the free scalars, unconstrained, and then the white noise behind the latent
field at the doses that were combined. The noise for other doses never meets the data.
"""

import math
from typing import NamedTuple

import numpy as np

from isobole.numerics.arrays import Floats, Integers
from isobole.numerics.chain_lanes import WIDTH, Lanes, Rows, exp, log, rows, spread, where
from isobole.numerics.jit import as_int, kernel, lean
from isobole.numerics.nuts_kernels import Metric, Trace, nuts_for
from isobole.synergy.field_kernels import (
    LN10,
    colour,
    factorise,
    link,
    logistic,
    pull_back_factor,
    pull_back_left,
    pull_back_right,
)
from isobole.synergy.noise_kernels import (
    BY_MEAN,
    CELL_ROWS,
    CELL_SHIFT,
    ENTRY,
    FIRST,
    MEAN,
    PER_BLISS,
    PER_LINK1,
    PER_LINK2,
    SECOND,
    SHARE,
    Noise,
    log_likelihood,
)

# The first four take two places, one for each drug, as does LINK. BOTTOM is a logit, MIDPOINT a
# log10 dose, LINK and SHIFT themselves; the others are logs.
BOTTOM, SLOPE, MIDPOINT, MIDPOINT_VARIANCE, LINK = 0, 2, 4, 6, 8
NOISE, NOISE_RATIO, LENGTH, AMPLITUDE, ALPHA, SHIFT, UNTREATED, SCALARS = range(10, 18)

NORMAL_PRIOR, GAMMA_PRIOR, BETA_PRIOR = range(3)

# A single agent's curve is a product of two parts: one that kills and one that raises the signal.
# A place's rows: the first part, 1 less it, the second, the dose's effect, 1 less that, and the
# gradients by the two parts.
_ALIVE, _LOST, _RAISED, _EFFECT, _REST, _BY_ALIVE, _BY_RAISED, _PLACE_ROWS = range(8)


class Target(NamedTuple):
    """An experiment and a model. A place is a dose's position in `x`."""

    x: Floats
    """Log doses: drug 1's and then drug 2's, each with those that were combined first."""
    doses1: int
    combined1: int
    combined2: int
    """Both are 0 in the model with no interaction."""
    cells: Integers
    viability: Floats
    fixed: Floats
    """The values of the scalars that are not free."""
    free: Integers
    priors: Floats
    """For each free scalar: a family and its three numbers."""
    gains: Floats
    """A curve ends at S(BOTTOM) + gain exp(BOTTOM), so with any gain it may end above 1."""
    kernel: int
    noise: Noise
    constant: float
    scratch: Floats


def scratch_rows(doses1: int, doses2: int) -> int:
    """Enough for the density, or the surface, on a grid of this size."""
    curves, means = _PLACE_ROWS * (doses1 + doses2 + 1), CELL_ROWS * (doses1 + 1) * (doses2 + 1)
    factors = sum((4 * n + 1) * n for n in (doses1, doses2)) + max(doses1, doses2) ** 2
    return 2 * SCALARS + curves + factors + 3 * doses1 * doses2 + means


@lean
def _scalar_priors(free: Integers, priors: Floats, scalars: Rows, by_scalars: Rows) -> Lanes:
    value = spread(0.0)
    for n in range(len(free)):
        u, family = scalars[free[n]], priors[n, 0]
        a, b, c = priors[n, 1], priors[n, 2], priors[n, 3]
        if family == NORMAL_PRIOR:
            term, slope = -0.5 * b * (u - a) * (u - a), b * (a - u)
        elif family == GAMMA_PRIOR:
            growth = b * exp(c * u)
            term, slope = a * c * u - growth, c * (a - growth)
        else:
            share, rest = logistic(c * u)
            term, slope = a * c * u + (a + b) * log(rest), c * (a - (a + b) * share)
            term = where(c * u < 100.0, term, -math.inf)
        value += term
        by_scalars[free[n]] += slope
    for drug in range(2):
        midpoint, extra = scalars[MIDPOINT + drug], exp(scalars[MIDPOINT_VARIANCE + drug])
        pull = midpoint / (1.0 + extra)
        value -= 0.5 * (midpoint * pull + log(1.0 + extra))
        by_scalars[MIDPOINT + drug] -= pull
        by_scalars[MIDPOINT_VARIANCE + drug] += 0.5 * extra * (pull * pull - 1.0 / (1.0 + extra))
    return value


@lean
def _curves(target: Target, scalars: Rows, curves: Rows) -> None:
    x, doses1 = target.x, target.doses1
    for drug in range(2):
        bottom, drop = logistic(scalars[BOTTOM + drug])
        rise, steepness = target.gains[drug] * bottom / drop, LN10 * exp(scalars[SLOPE + drug])
        for place in range(doses1 * drug, len(x) if drug else doses1):
            effect, rest = logistic(steepness * (x[place] - scalars[MIDPOINT + drug]))
            at, raised = curves + _PLACE_ROWS * place, 1.0 + rise * effect
            inverse = 1.0 / raised
            at[_ALIVE] = (bottom + drop * rest + rise * effect) * inverse
            at[_LOST], at[_RAISED] = drop * effect * inverse, raised
            at[_EFFECT], at[_REST], at[_BY_ALIVE], at[_BY_RAISED] = effect, rest, 0.0, 0.0
    none = curves + _PLACE_ROWS * len(x)
    none[_ALIVE], none[_LOST], none[_RAISED] = 1.0, 0.0, 1.0
    none[_BY_ALIVE], none[_BY_RAISED] = 0.0, 0.0


@lean
def _pull_back_curves(target: Target, scalars: Rows, curves: Rows, by_scalars: Rows) -> None:
    x, doses1 = target.x, target.doses1
    for drug in range(2):
        by_bottom = by_logit = by_logit_and_dose = spread(0.0)
        bottom, drop = logistic(scalars[BOTTOM + drug])
        rise, steepness = target.gains[drug] * bottom / drop, LN10 * exp(scalars[SLOPE + drug])
        for place in range(doses1 * drug, len(x) if drug else doses1):
            at = curves + _PLACE_ROWS * place
            killing = at[_BY_ALIVE] * at[_LOST]
            raising = rise * at[_EFFECT] * (at[_BY_RAISED] + killing / at[_RAISED])
            by_bottom += killing * bottom + raising
            pull = (raising - killing) * at[_REST]
            by_logit += pull
            by_logit_and_dose += pull * (x[place] - scalars[MIDPOINT + drug])
        by_scalars[BOTTOM + drug] += by_bottom
        by_scalars[SLOPE + drug] += steepness * by_logit_and_dose
        by_scalars[MIDPOINT + drug] -= steepness * by_logit


@lean
def _means(cells: Integers, scalars: Rows, curves: Rows, field: Rows, means: Rows) -> None:
    """For each cell, the rows that `log_likelihood` reads and the derivatives of `link`."""
    untreated = exp(scalars[UNTREATED])
    for cell in range(len(cells)):
        first = curves + _PLACE_ROWS * cells[cell, FIRST]
        second = curves + _PLACE_ROWS * cells[cell, SECOND]
        at, entry = means + CELL_ROWS * cell, cells[cell, ENTRY]
        p, ceiling = first[_ALIVE] * second[_ALIVE], untreated * first[_RAISED] * second[_RAISED]
        if entry < 0:
            at[SHARE], at[PER_BLISS], at[CELL_SHIFT] = p, 1.0, 0.0
        else:
            at[CELL_SHIFT] = scalars[SHIFT]
            q = first[_LOST] + first[_ALIVE] * second[_LOST]
            linked = link(p, q, field[entry], scalars[LINK], scalars[LINK + 1])
            at[SHARE], at[PER_BLISS], at[PER_LINK1], at[PER_LINK2] = linked
        at[MEAN] = ceiling * at[SHARE]


@lean
def _pull_back_means(
    cells: Integers,
    scalars: Rows,
    curves: Rows,
    field: Rows,
    means: Rows,
    by_field: Rows,
    by_scalars: Rows,
) -> None:
    """Hand each cell's gradient to its curves, the field and the scalars."""
    by_b1 = by_b2 = by_shift = by_untreated = spread(0.0)
    untreated = exp(scalars[UNTREATED])
    for cell in range(len(cells)):
        first = curves + _PLACE_ROWS * cells[cell, FIRST]
        second = curves + _PLACE_ROWS * cells[cell, SECOND]
        at, entry = means + CELL_ROWS * cell, cells[cell, ENTRY]
        by_untreated += at[BY_MEAN] * at[MEAN]
        by_relative = at[BY_MEAN] * untreated
        by_share = by_relative * first[_RAISED] * second[_RAISED]
        first[_BY_RAISED] += by_relative * at[SHARE] * second[_RAISED]
        second[_BY_RAISED] += by_relative * at[SHARE] * first[_RAISED]
        first[_BY_ALIVE] += by_share * at[PER_BLISS] * second[_ALIVE]
        second[_BY_ALIVE] += by_share * at[PER_BLISS] * first[_ALIVE]
        if entry >= 0:
            by_shift += at[CELL_SHIFT]
            by_link1, by_link2 = by_share * at[PER_LINK1], by_share * at[PER_LINK2]
            by_field[entry] = scalars[LINK] * by_link1 + scalars[LINK + 1] * by_link2
            by_b1 += by_link1 * field[entry]
            by_b2 += by_link2 * field[entry]
    by_scalars[LINK], by_scalars[LINK + 1] = by_b1, by_b2
    by_scalars[SHIFT], by_scalars[UNTREATED] = by_shift, by_untreated


@lean
def _unpack(fixed: Floats, free: Integers, parameters: Rows, scalars: Rows) -> None:
    for n in range(SCALARS):
        scalars[n] = fixed[n]
    for n in range(len(free)):
        scalars[free[n]] = parameters[n]


@lean
def _field(
    target: Target, n1: int, n2: int, scalars: Rows, white: Rows, space: Rows
) -> tuple[Rows, Rows, Rows, Rows]:
    """Lay out in `space` the two factors, the half product and the field of an n1 x n2 grid."""
    left = space
    right = left + (4 * n1 + 1) * n1
    half = right + (4 * n2 + 1) * n2
    field = half + n1 * n2
    inverse_length, alpha = exp(-scalars[LENGTH]), exp(scalars[ALPHA])
    amplitude = exp(scalars[AMPLITUDE])
    factorise(target.kernel, target.x, as_int(0), n1, (amplitude, inverse_length, alpha), left)
    factorise(target.kernel, target.x, target.doses1, n2, (spread(1), inverse_length, alpha), right)
    colour(left, right, white, n1, n2, half, field)
    return left, right, half, field


@lean
def _log_density(target: Target, parameters: Rows, gradient: Rows) -> Lanes:
    n1, n2, free, cells = target.combined1, target.combined2, target.free, target.cells
    white, by_white = parameters + len(free), gradient + len(free)
    scalars = rows(target.scratch)
    by_scalars, curves = scalars + SCALARS, scalars + 2 * SCALARS
    _unpack(target.fixed, free, parameters, scalars)
    _curves(target, scalars, curves)
    left, right, half, field = _field(
        target, n1, n2, scalars, white, curves + _PLACE_ROWS * (len(target.x) + 1)
    )
    by_field, means = field + n1 * n2, field + 2 * n1 * n2
    by_factor = means + CELL_ROWS * len(cells)
    for n in range(SCALARS):
        by_scalars[n] = 0.0
    for n in range(n1 * n2):
        by_field[n] = 0.0

    _means(cells, scalars, curves, field, means)
    value, by_scalars[NOISE], by_scalars[NOISE_RATIO] = log_likelihood(
        target.noise, cells, target.viability, scalars[NOISE], scalars[NOISE_RATIO], means
    )
    _pull_back_means(cells, scalars, curves, field, means, by_field, by_scalars)
    _pull_back_curves(target, scalars, curves, by_scalars)
    pull_back_left(left, half, by_field, n1, n2, by_factor)
    by_amplitude, length1, alpha1 = pull_back_factor(left, by_factor, n1, exp(scalars[AMPLITUDE]))
    pull_back_right(right, white, by_field, n1, n2, by_factor, by_white)
    _, length2, alpha2 = pull_back_factor(right, by_factor, n2, spread(1.0))
    by_scalars[AMPLITUDE], by_scalars[LENGTH] = by_amplitude, length1 + length2
    by_scalars[ALPHA] = alpha1 + alpha2

    value += target.constant + _scalar_priors(free, target.priors, scalars, by_scalars)
    for n in range(len(free)):
        gradient[n] = by_scalars[free[n]]
    for n in range(n1 * n2):
        value -= 0.5 * white[n] * white[n]
        by_white[n] -= white[n]
    return value


_advance, _advance_fixed = nuts_for(_log_density), nuts_for(_log_density, fixed=True)


@kernel
def advance(
    target: Target,
    metric: Metric,
    scratch: Floats,
    tuning: tuple[float, float, int],
    random: np.random.Generator,
    trace: Trace,
) -> float:
    """NUTS on this density."""
    return _advance(target, metric, scratch, tuning, random, trace)


@kernel
def advance_fixed(
    target: Target,
    metric: Metric,
    scratch: Floats,
    tuning: tuple[float, float, int],
    random: np.random.Generator,
    trace: Trace,
) -> float:
    """Like `advance`, with trajectories of one length. Only short chains compile it."""
    return _advance_fixed(target, metric, scratch, tuning, random, trace)


@kernel
def evaluate(target: Target, points: Floats, values: Floats, gradients: Floats) -> None:
    """The log density and its gradient at points of shape (count, parameters, lanes)."""
    size = points.shape[1]
    for n in range(len(points)):
        rows(values)[n] = _log_density(target, rows(points) + n * size, rows(gradients) + n * size)


@kernel
def fill_surface(
    target: Target, draws: Floats, random: np.random.Generator, white: Floats, out: Floats
) -> None:
    """Each draw's share of the untreated level, into `out`: (places, places, all draws).

    `white`, of shape (places, places, lanes), is scratch space.
    """
    n1, n2, count = target.doses1, len(target.x) - target.doses1, len(draws)
    scalars = rows(target.scratch)
    curves = scalars + SCALARS
    for n in range(count):
        parameters = rows(draws) + n * draws.shape[1]
        for i in range(n1):
            for j in range(n2):
                for lane in range(WIDTH):
                    if i < target.combined1 and j < target.combined2:
                        sampled = len(target.free) + i * target.combined2 + j
                        white[i, j, lane] = draws[n, sampled, lane]
                    else:
                        white[i, j, lane] = random.standard_normal()
        _unpack(target.fixed, target.free, parameters, scalars)
        _curves(target, scalars, curves)
        shift = scalars[SHIFT] * exp(-scalars[UNTREATED])
        field = _field(target, n1, n2, scalars, rows(white), curves + _PLACE_ROWS * (n1 + n2 + 1))[
            3
        ]
        for i in range(n1):
            for j in range(n2):
                first, second = curves + _PLACE_ROWS * i, curves + _PLACE_ROWS * (n1 + j)
                p, q = first[_ALIVE] * second[_ALIVE], first[_LOST] + first[_ALIVE] * second[_LOST]
                f = link(p, q, field[i * n2 + j], scalars[LINK], scalars[LINK + 1])[0]
                ceiling = first[_RAISED] * second[_RAISED]
                rows(out)[(i * n2 + j) * count + n] = min(max(ceiling * f + shift, 0.0), ceiling)
