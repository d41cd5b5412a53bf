"""Bounded least-squares fits of many log-logistic curves, and Loewe's equation."""

import math

import numpy as np

from isobole.numerics.arrays import Floats, Integers
from isobole.numerics.chain_lanes import WIDTH, exp, log, rows, spread, where
from isobole.numerics.jit import kernel, lean

_LN10 = math.log(10)
_LOG_SLOPES = math.log(0.1), math.log(20.0)
_REACH = 2.0  # Decades by which the midpoint may lie outside the doses.

Points = tuple[Floats, Floats, Floats]
"""Centred log10 doses, viabilities less the curve's top, and weights."""


@lean
def _profile(
    points: Points, top: float, midpoint: float, log_slope: float, effects: Floats
) -> tuple[float, float]:
    """The squared error with the best drop from the top, and that drop. Fills `effects`."""
    x, y, weight = points
    steepness = _LN10 * math.exp(log_slope)
    along, size = 0.0, 1e-300
    for i in range(len(x)):
        effects[i] = 1 / (1 + math.exp(steepness * (midpoint - x[i])))
        along -= weight[i] * effects[i] * y[i]
        size += weight[i] * effects[i] ** 2
    drop, error = min(max(along / size, top - 1), top), 0.0
    for i in range(len(x)):
        error += weight[i] * (y[i] + drop * effects[i]) ** 2
    return error, drop


@lean
def _normal_equations(
    points: Points, top: float, midpoint: float, log_slope: float, effects: Floats
) -> tuple[float, float, float, float, float]:
    """Gauss-Newton's matrix and descent for midpoint and log slope, with the drop following."""
    x, y, weight = points
    drop = _profile(points, top, midpoint, log_slope, effects)[1]
    steepness = _LN10 * math.exp(log_slope)
    mm = ms = ss = me = se = ee = down_m = down_s = 0.0
    for i in range(len(x)):
        e, w = effects[i], weight[i]
        m = drop * steepness * e * (1 - e)
        s, residual = m * (midpoint - x[i]), y[i] + drop * e
        mm, ms, ss = mm + w * m * m, ms + w * m * s, ss + w * s * s
        me, se, ee = me + w * m * e, se + w * s * e, ee + w * e * e
        down_m, down_s = down_m + w * m * residual, down_s + w * s * residual
    if top - 1 < drop < top:
        mm, ms, ss = mm - me * me / ee, ms - me * se / ee, ss - se * se / ee
    return mm, ms, ss, down_m, down_s


@lean
def _fit_curve(points: Points, top: float, effects: Floats) -> tuple[float, float, float]:
    half_range = points[0][-1]
    limit = half_range + _REACH
    best, drop, midpoint, log_slope = math.inf, 0.0, 0.0, 0.0
    for trial_slope in (0.0, 1.2, -0.9):
        for n in range(4, -5, -1):
            trial = (half_range + 0.3) * n / 4
            error, trial_drop = _profile(points, top, trial, trial_slope, effects)
            if error < best - 1e-12:
                best, drop, midpoint, log_slope = error, trial_drop, trial, trial_slope
    damping = 1e-3
    for _ in range(60):
        mm, ms, ss, down_m, down_s = _normal_equations(points, top, midpoint, log_slope, effects)
        if abs(midpoint) == limit and down_m * midpoint > 0:
            ms = down_m = 0.0
        if log_slope == _LOG_SLOPES[1 if down_s > 0 else 0]:
            ms = down_s = 0.0
        mm, ss = mm + damping, ss + damping
        determinant = mm * ss - ms * ms
        trial = min(max(midpoint + (ss * down_m - ms * down_s) / determinant, -limit), limit)
        trial_slope = log_slope + (mm * down_s - ms * down_m) / determinant
        trial_slope = min(max(trial_slope, _LOG_SLOPES[0]), _LOG_SLOPES[1])
        error, trial_drop = _profile(points, top, trial, trial_slope, effects)
        settled = abs(best - error) < 1e-7 * best + 1e-18
        damping *= 0.2 if error < best else 8.0
        if error < best:
            best, drop, midpoint, log_slope = error, trial_drop, trial, trial_slope
        if settled:
            break
    return top - drop, math.exp(log_slope), midpoint if drop != 0 else limit


@kernel
def fit_curves(
    x: Floats, y: Floats, weight: Floats, starts: Integers, tops: Floats, out: Floats
) -> None:
    """Each curve's bottom (0 to 1), slope and midpoint, from its stretch of ascending `Points`."""
    effects = np.empty(len(x))
    for n in range(len(tops)):
        low, high = starts[n], starts[n + 1]
        points = x[low:high], y[low:high], weight[low:high]
        out[0, n], out[1, n], out[2, n] = _fit_curve(points, tops[n], effects)


@kernel
def solve_loewe(terms: Floats, halvings: int, viability: Floats) -> None:
    """Bisect, from `viability` 0.5, for the level at which the doses' shares add up to 1.

    `terms` has for each drug the bottom, 1 / slope and ln(dose / EC50). A drug has no share in a
    level below its bottom, so there the other acts alone.
    """
    count = len(viability) // WIDTH
    level, given = rows(viability), rows(terms)
    for halving in range(halvings):
        move = 0.25 / 2.0**halving
        for n in range(count):
            shares = spread(0.0)
            for drug in range(2):
                at = given + (3 * drug * count + n)
                odds = (level[n] - at[0]) / (1.0 - level[n])
                share = exp(at[2 * count] + at[count] * log(max(odds, 1e-300)))
                shares += where(odds > 0.0, share, 0.0)
            level[n] += where(shares > 1.0, -move, move)
