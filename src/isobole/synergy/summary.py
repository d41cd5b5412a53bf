"""Posteriors reduced to the few numbers that a screen's tables and figures need."""

from functools import lru_cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from isobole.numerics.arrays import Flags, Floats
from isobole.numerics.nuts import CHAINS
from isobole.numerics.random import stream
from isobole.synergy import regions
from isobole.synergy.comparison import log_bayes_factor, log_cpo
from isobole.synergy.intervals import Z95
from isobole.synergy.model import SurfaceModel, robust_tail
from isobole.synergy.noise_kernels import STUDENT_DEGREES
from isobole.synergy.sampling import Plan, Sampled
from isobole.synergy.stack import Stack, with_edges

WITH_SD = (
    *("synergy_loewe", "synergy", "synergy_hsa", "dss_1", "dss_2", "rvus_f", "rvus_p0"),
    *("vus_delta", "vus_syn", "vus_ant", "vus_hsa_delta", "vus_hsa_syn", "vus_hsa_ant"),
)
MEDIANS = (
    "bottom_1",
    "slope_1",
    "log10_ec50_1",
    "bottom_2",
    "slope_2",
    "log10_ec50_2",
    "noise_sd",
    "untreated",
)

COLUMNS = {
    "matrix": (
        *(name + suffix for name in WITH_SD for suffix in ("", "_sd")),
        *MEDIANS,
        *("synergy_lower", "synergy_upper", "rhat", "ess", "divergences", "attempts"),
        *("chain_gap", "short", "log_bayes_factor"),
    ),
    "runs": ("synergy", "synergy_sd", "shared", "shared_sd", "weight"),
    "parts": ("part", "row", "column", "dose1", "dose2", "synergy", "by_wells"),
    "regions": regions.COLUMNS,
    "cells": (
        *("dose1", "dose2", "wells", "runs", "measured", "fitted", "fitted_lower", "fitted_upper"),
        *("predicted_lower", "predicted_upper", "expected", "synergy", "synergy_sd"),
    ),
    "curves": ("slot", "dose", "fitted", "fitted_lower", "fitted_upper"),
    "outliers": ("well",),
    "cpo": ("dose1", "dose2", "viability", "log_cpo"),
}

CURVE_POINTS = 13
_FALSE_OUTLIERS = 0.01  # The share of clean matrices in which a well may be flagged.
_STUDENT_SPREAD = 1.2  # The sd of normal noise, over the scale that Student's t finds for it.
_MEDIAN_VARIANCE = 1.3
_DRAWS_A_QUANTILE = 32
_REGION_DRAWS = 400
_SHORT_DRAWS = 128  # Of short chains, so many serve for the figures' bands and the volumes.


class Summary(NamedTuple):
    """Tables, with the COLUMNS of their names."""

    matrix: Floats
    runs: Floats
    """`shared` is `synergy` at the doses that every run has, and `weight` the run's share."""
    parts: Floats
    """Each run's own measured combinations. `part` is its position among the matrix's runs, and
    `by_wells` the excess of its median well."""
    regions: Floats
    cells: Floats
    """The full grid, with dose 0 for the edges."""
    curves: Floats
    outliers: Floats
    """Positions among the experiment's wells."""
    cpo: Floats
    """With the paper's model or a Bayes factor, and otherwise empty."""


def summarise(sampled: Sampled, plan: Plan, *, bayes_factor: bool = False) -> list[Summary]:
    scored = sampled.stack
    draws = scored.synergy.shape[1]
    # The regions take fewer draws, since Loewe's equation is costly.
    for_regions = max(draws // _REGION_DRAWS, 1) * (2 if plan.is_short else 1)
    # Chains run on because their draws are alike, so the figures gain little from the extra ones.
    enough = _SHORT_DRAWS if plan.is_short else plan.efforts[0].draws * CHAINS
    for_whole = 1 if scored.model.paper or bayes_factor else max(draws // enough, 1)
    fewer = scored.thinned(for_regions)
    whole = fewer.at_all_doses() if for_whole == for_regions else scored.at_all_doses(for_whole)
    readings = _readings(scored)
    tables = (
        _matrix(sampled, fewer, whole, plan, bayes_factor),
        _runs(scored),
        _parts(scored, readings[0]),
        _regions(scored, fewer, readings),
        _cells(whole),
        _curves(whole),
        [np.flatnonzero(own).astype(float) for own in _by_matrix(whole, _is_outlier(whole))],
        _by_matrix(whole, np.column_stack([*whole.readings, log_cpo(whole)]))
        if scored.model.paper or bayes_factor
        else np.empty((len(scored.members), 0)),
    )
    return list(map(Summary._make, zip(*tables, strict=True)))


def _table(*columns: ArrayLike) -> Floats:
    return np.stack(np.broadcast_arrays(*columns), axis=-1, dtype=float)


def _by_matrix(stack: Stack, wells: Floats | Flags) -> list[Floats]:
    return np.split(wells, np.flatnonzero(np.diff(stack.wells.matrix)) + 1)


def _quantiles(draws: Floats, shares: tuple[float, ...] = (0.025, 0.975)) -> list[Floats]:
    """Sorting single-precision numbers beats `np.quantile`."""
    ordered = draws.astype(np.float32)
    ordered.sort(axis=-1)
    return [ordered[..., int(share * draws.shape[-1])] for share in shares]


def _matrix(sampled: Sampled, fewer: Stack, whole: Stack, plan: Plan, bayes_factor: bool) -> Floats:
    members, synergy = whole.members, sampled.stack.synergy
    draws = whole.quantities() | {"synergy": synergy, "synergy_loewe": fewer.excess(fewer.loewe)}
    lower, upper = _quantiles(synergy)
    if plan.is_short:  # Few draws lie in the tails, so a normal's ends steady theirs.
        mean, reach = synergy.mean(axis=1), Z95 * synergy.std(axis=1)
        lower, upper = (lower + mean - reach) / 2, (upper + mean + reach) / 2
    return _table(
        *(moment(draws[name], axis=1) for name in WITH_SD for moment in (np.mean, np.std)),
        *_quantiles(np.array([draws[name] for name in MEDIANS]), (0.5,))[0],
        lower,
        upper,
        sampled.rhat,
        sampled.ess,
        np.array([sum(fit.divergences for fit in member.fits) for member in members]),
        members[0].attempts,
        np.ptp(synergy.reshape(len(members), -1, CHAINS).mean(axis=1), axis=1),
        plan.is_short,
        np.array(list(map(log_bayes_factor, members))) if bayes_factor else np.nan,
    )


def _runs(stack: Stack) -> Floats:
    """The matrices of a stack at its scored doses have all measured the same cells."""
    measured, excess = stack.measured[0], 100 * (stack.run_expected - stack.run_viability)
    table = np.full((*excess.shape[:2], len(COLUMNS["runs"])), np.nan)
    for run, own in enumerate(measured):
        for column, cells in ((0, own), (2, measured.all(axis=0))):
            if cells.any():
                draws = excess[:, run, cells].mean(axis=1)
                table[:, run, column], table[:, run, column + 1] = draws.mean(1), draws.std(1)
    table[..., -1] = stack.run_weights[0][:, stack.scored[0]].mean(axis=1)
    return table


def _spread(model: SurfaceModel) -> float:
    return _STUDENT_SPREAD if model.likelihood == "student" else 1.0


def _readings(stack: Stack) -> Floats:
    """Each run's median well at each combination, and then that median's variance.

    They are shares of the untreated level, within the bounds that the surface has.
    """
    wells, shape = np.array(stack.wells), stack.measured.shape
    combined = wells[2:].min(axis=0) > 0
    cell = np.ravel_multi_index(wells[:, combined] - np.c_[[0, 0, 1, 1]], shape)
    viability = stack.readings[2, combined]
    ordered = np.append(viability[np.lexsort((viability, cell))], np.nan)
    counts = np.bincount(cell, minlength=stack.measured.size).reshape(shape)
    firsts = counts.cumsum().reshape(shape) - counts
    level, offset, gain = (
        draws.mean(axis=-1)[..., None, None] for draws in (stack.untreated, *stack.noise)
    )
    median = (ordered[firsts + (counts - 1) // 2] + ordered[firsts + counts // 2]) / (2 * level)
    expected = stack.run_expected.mean(axis=-1)
    variance = (_spread(stack.model) / level) ** 2 * (offset + gain * level * expected)
    variance *= np.where(counts > 2, _MEDIAN_VARIANCE, 1) / np.maximum(counts, 1)
    return np.where(counts, [median.clip(0, np.maximum(expected, 1)), variance], np.nan)


def _parts(stack: Stack, medians: Floats) -> Floats:
    measured = stack.measured[0]
    run, row, column = np.nonzero(measured)
    expected = stack.run_expected.mean(axis=-1)[:, measured]
    return _table(
        run,
        *(np.unique(at, return_inverse=True)[1] for at in (row, column)),
        stack.doses[0][:, row],
        stack.doses[1][:, column],
        100 * (expected - stack.run_viability.mean(axis=-1)[:, measured]),
        100 * (expected - medians[:, measured]),
    )


def _regions(scored: Stack, fewer: Stack, readings: Floats) -> Floats:
    runs = scored.measured[0].sum(axis=0)
    at = runs > 0
    measured, variance = np.nansum(readings[..., at], axis=2) / runs[at]
    cells = regions.Cells(
        {"bliss": fewer.expected[:, at], "loewe": fewer.loewe[:, at], "hsa": fewer.hsa[:, at]},
        fewer.viability[:, at],
        measured,
        variance / runs[at],
    )
    table, own = regions.summarise_regions(at, cells), regions.COLUMNS.index("bliss")
    table[:, 0, own], table[:, 0, own + 1] = scored.synergy.mean(1), scored.synergy.std(1)
    return table


def _cells(stack: Stack) -> Floats:
    alone = [own.mean(axis=1) for own in stack.alone]
    fitted = with_edges(stack.viability, *alone)
    excess = with_edges(stack.expected, *alone) - fitted
    untreated, offset, gain = (
        draws.mean(axis=1, dtype=np.float32)[:, None, None]
        for draws in (stack.untreated, *stack.noise)
    )
    fitted *= untreated
    noise = _standard_noise(stack.model, fitted.shape[-1])
    predicted = fitted + np.sqrt(offset + gain * fitted) * noise
    shape, mean = fitted.shape[:-1], fitted.mean(axis=-1)
    cell = np.ravel_multi_index((stack.wells.matrix, *stack.wells[2:]), shape)
    wells, total = (
        np.bincount(cell, weights, mean.size).reshape(shape)
        for weights in (None, stack.readings[2])
    )
    runs = np.zeros(shape)
    runs[:, 1:, 1:] = (stack.run_weights > 0).sum(axis=1)
    doses1, doses2 = (np.insert(doses, 0, 0, axis=1) for doses in stack.doses)
    return _table(
        doses1[:, :, None],
        doses2[:, None],
        wells,
        runs,
        total / np.where(wells, wells, np.nan),
        mean,
        *_quantiles(fitted),
        *_quantiles(predicted),
        mean + (untreated * excess).mean(axis=-1),
        100 * excess.mean(axis=-1),
        100 * excess.std(axis=-1),
    )


@lru_cache(maxsize=32)
def _standard_noise(model: SurfaceModel, count: int) -> Floats:
    """Evenly spaced quantiles in a random order, whose tails are steadier than a sample's."""
    random, many = stream(0, "noise"), count * _DRAWS_A_QUANTILE
    if model.likelihood == "student":
        noise = random.standard_t(STUDENT_DEGREES, many)
    else:
        noise = random.standard_normal(many)
    if model.likelihood == "robust":
        start, kappa = robust_tail(model.robust_mass)
        far = start ** np.minimum((1 - random.random(many)) ** (-1 / kappa), 20)
        noise = np.where(np.abs(noise) > start, np.copysign(far, noise), noise)
    quantiles = np.sort(noise.astype(np.float32))[_DRAWS_A_QUANTILE // 2 :: _DRAWS_A_QUANTILE]
    return random.permutation(quantiles)


def _curves(stack: Stack) -> Floats:
    parts, untreated = [], stack.untreated.mean(axis=1, keepdims=True)
    for slot, (curve, own) in enumerate(zip(stack.curves, stack.doses, strict=True), 1):
        steps = np.linspace(0, 1, CURVE_POINTS if own.shape[1] > 1 else 1)
        doses = own[:, :1] * (own[:, -1:] / own[:, :1]) ** steps
        draws = curve.at(np.log10(doses)[:, None, :, None]).mean(axis=1) * untreated
        parts.append(_table(slot, doses, draws.mean(axis=-1), *_quantiles(draws)))
    return np.concatenate(parts, axis=1)


def _is_outlier(stack: Stack) -> Flags:
    """Whether each well is further from its own run's surface than any of that many should be."""
    wells = stack.wells
    means = (draws.mean(axis=-1, keepdims=True) for draws in (stack.run_viability, *stack.alone))
    level, offset, gain = (own.mean(axis=-1)[wells[:2]] for own in (stack.untreated, *stack.noise))
    fitted = with_edges(*means)[wells][:, 0] * level
    counts = np.bincount(wells.matrix).tolist()
    limits = np.array([-NormalDist().inv_cdf(_FALSE_OUTLIERS / (2 * n)) for n in counts])
    scale = _spread(stack.model) * np.sqrt(offset + gain * fitted)
    return np.asarray(np.abs(stack.readings[2] - fitted) > limits[wells.matrix] * scale)
