"""A posterior reduced to the few numbers that a screen's tables and figures need."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from isobole.numerics.arrays import Floats, Integers
from isobole.numerics.nuts import CHAINS
from isobole.synergy import regions
from isobole.synergy.model import SurfaceModel, robust_tail
from isobole.synergy.noise_kernels import STUDENT_DEGREES
from isobole.synergy.posterior import Posterior, run_weights, with_edges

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
        *("chain_gap", "log_bayes_factor"),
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
_REGION_DRAWS = 300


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


def summarise(posterior: Posterior, *, bayes_factor: bool = False) -> Summary:
    pooled = posterior.experiment.pooled()
    doses = [np.concatenate([[0], axis.doses]) for axis in posterior.axes]
    cell = np.searchsorted(doses[0], pooled.dose1) * len(doses[1])
    cell += np.searchsorted(doses[1], pooled.dose2)
    every = max(len(posterior.synergy) // _REGION_DRAWS - 1, 1) | 1  # Odd, to visit every chain.
    loewe, readings = posterior.loewe_grid(every), _readings(posterior, cell)
    return Summary(
        _matrix(posterior, posterior.excess(loewe, every).mean(axis=0), bayes_factor)[None],
        _runs(posterior),
        _parts(posterior, readings[0]),
        _regions(posterior, loewe, every, readings),
        _cells(posterior, doses, cell, pooled.viability),
        _curves(posterior),
        _outliers(posterior, cell)[:, None].astype(float),
        posterior.cpo().to_numpy() if posterior.model.paper or bayes_factor else np.empty(0),
    )


def _regions(posterior: Posterior, loewe: Floats, every: int, readings: Floats) -> Floats:
    at = np.asarray(posterior.measured.any(axis=0))
    bliss, hsa, fitted = (
        grid[..., ::every][at]
        for grid in (posterior.grid.bliss, posterior.hsa_grid, posterior.grid.viability)
    )
    measured, variances = readings[:, :, at]
    cells = regions.Cells(
        {"bliss": bliss, "loewe": loewe[at], "hsa": hsa},
        fitted,
        np.nanmean(measured, axis=0),
        np.nanmean(variances, axis=0) / posterior.measured[:, at].sum(axis=0),
    )
    table, own = regions.summarise_regions(at, cells), regions.COLUMNS.index("bliss")
    table[0, own : own + 2] = posterior.synergy.mean(), posterior.synergy.std()  # From all draws.
    return table


def _bands(draws: Floats, shares: tuple[float, ...] = (0.025, 0.975)) -> Floats:
    """Each row's quantiles, as columns. Sorting single-precision numbers beats `np.quantile`."""
    ordered = draws.astype(np.float32)
    ordered.sort(axis=-1)
    ranks = [int(share * draws.shape[-1]) for share in shares]
    return ordered[..., ranks].T


def _matrix(posterior: Posterior, loewe: Floats, bayes_factor: bool) -> Floats:
    draws = posterior.quantities()
    rest = np.array([draws[name] for name in WITH_SD[1:]])
    return np.array(
        [
            loewe.mean(),
            loewe.std(),
            *np.column_stack([rest.mean(axis=1), rest.std(axis=1)]).ravel(),
            *_bands(np.array([draws[name] for name in MEDIANS]), (0.5,))[0],
            *_bands(posterior.synergy),
            *posterior.diagnostics,
            posterior.attempts,
            np.ptp(posterior.synergy.reshape(-1, CHAINS).mean(axis=0)),
            posterior.log_bayes_factor() if bayes_factor else np.nan,
        ]
    )


def _runs(posterior: Posterior) -> Floats:
    measured = posterior.measured
    common, weights = measured.all(axis=0), run_weights(measured)
    table = np.full((len(measured), len(COLUMNS["runs"])), np.nan)
    for n, run in enumerate(posterior.run_surfaces):
        for column, cells in ((0, measured[n]), (2, common)):
            if cells.any():
                draws = 100 * (run.bliss[cells] - run.viability[cells]).mean(axis=0)
                table[n, column : column + 2] = draws.mean(), draws.std()
        table[n, 4] = weights[n][posterior.scored].mean()
    return table


def _readings(posterior: Posterior, cell: Integers) -> Floats:
    """Each run's median well at each combination, and its variance: (2, runs, doses, doses).

    They are shares of the untreated level, within the bounds that the surface has.
    """
    found, start = [], 0
    spread = _STUDENT_SPREAD if posterior.model.likelihood == "student" else 1.0
    for wells, fit, run in zip(
        posterior.experiment.runs, posterior.fits, posterior.run_surfaces, strict=True
    ):
        own, level = cell[start : start + len(wells.viability)], fit.untreated().mean()
        start, shape = start + len(own), np.add(run.bliss.shape[:2], 1)
        ordered = np.append(wells.viability[np.lexsort((wells.viability, own))], np.nan)
        counts = np.bincount(own, minlength=shape.prod())
        firsts = counts.cumsum() - counts
        median = (ordered[firsts + (counts - 1) // 2] + ordered[firsts + counts // 2]) / 2
        median, counts = (part.reshape(shape)[1:, 1:] for part in (median / level, counts))
        bliss, (offset, gain) = run.bliss.mean(axis=2), fit.noise().mean(axis=1)
        variance = (spread / level) ** 2 * (offset + gain * level * bliss)
        variance *= np.where(counts > 2, _MEDIAN_VARIANCE, 1) / np.where(counts, counts, np.nan)
        found.append([np.where(counts, median.clip(0, np.maximum(bliss, 1)), np.nan), variance])
    return np.array(found).swapaxes(0, 1)


def _parts(posterior: Posterior, readings: Floats) -> Floats:
    scored, tables = np.asarray(posterior.measured.any(axis=0)), []
    doses = (axis.doses[at] for axis, at in zip(posterior.axes, np.nonzero(scored), strict=True))
    places = np.array([*regions.ranks(scored), *doses])
    for n, (run, own) in enumerate(zip(posterior.run_surfaces, posterior.measured, strict=True)):
        expected = run.bliss[own].mean(axis=1)
        excess = 100 * (expected - [run.viability[own].mean(axis=1), readings[n][own]])
        tables.append(np.vstack([np.full(len(expected), n), places[:, own[scored]], excess]).T)
    return np.vstack(tables)


def _with_edges(interior: Floats, first: Floats, second: Floats) -> Floats:
    return with_edges(interior, first, second).reshape(-1, *interior.shape[2:])


def _cells(posterior: Posterior, doses: list[Floats], cell: Integers, viability: Floats) -> Floats:
    grid = posterior.grid
    alone = posterior.single_agent(1, grid.doses1), posterior.single_agent(2, grid.doses2)
    fitted = _with_edges(grid.viability, *alone)
    excess = _with_edges(grid.bliss, *alone) - fitted
    untreated = posterior.untreated.astype(np.float32)
    fitted *= untreated
    offset, gain = posterior.noise.astype(np.float32)
    noise = _standard_noise(posterior.model, len(gain), posterior.random("noise"))
    predicted = fitted + np.sqrt(offset + gain * fitted) * noise.astype(np.float32)
    wells = np.bincount(cell, minlength=len(fitted))
    measured = np.bincount(cell, viability, len(fitted)) / np.where(wells, wells, np.nan)
    runs = _with_edges(
        (run_weights(posterior.measured) > 0).sum(axis=0), *(0 * d[1:] for d in doses)
    )
    return np.column_stack(
        [
            doses[0].repeat(len(doses[1])),
            np.tile(doses[1], len(doses[0])),
            wells,
            runs,
            measured,
            fitted.mean(axis=1),
            *_bands(fitted),
            *_bands(predicted),
            (fitted + untreated * excess).mean(axis=1),
            100 * excess.mean(axis=1),
            100 * excess.std(axis=1),
        ]
    )


def _standard_noise(model: SurfaceModel, count: int, random: np.random.Generator) -> Floats:
    if model.likelihood == "student":
        return random.standard_t(STUDENT_DEGREES, count)
    noise = random.standard_normal(count)
    if model.likelihood == "robust":
        start, kappa = robust_tail(model.robust_mass)
        far = start ** np.minimum((1 - random.random(count)) ** (-1 / kappa), 20)
        noise = np.where(np.abs(noise) > start, np.copysign(far, noise), noise)
    return noise


def _curves(posterior: Posterior) -> Floats:
    parts = []
    for slot, axis in enumerate(posterior.axes, 1):
        low, high = axis.doses[[0, -1]]
        doses = low * (high / low) ** np.linspace(0, 1, CURVE_POINTS if high > low else 1)
        draws = posterior.single_agent(slot, doses) * posterior.untreated
        slots = np.full(len(doses), slot)
        parts.append(np.column_stack([slots, doses, draws.mean(axis=1), *_bands(draws)]))
    return np.vstack(parts)


def _outliers(posterior: Posterior, cell: Integers) -> Integers:
    """Wells further from their own run's surface than any of that many should be."""
    residuals, start = [], 0
    spread = _STUDENT_SPREAD if posterior.model.likelihood == "student" else 1.0
    for wells, fit, run, curves in zip(
        posterior.experiment.runs,
        posterior.fits,
        posterior.run_surfaces,
        posterior.curves,
        strict=True,
    ):
        alone = (
            curve.at(np.log10(doses)[:, None]).mean(axis=1)
            for curve, doses in zip(curves, run[:2], strict=True)
        )
        own = cell[start : start + len(wells.viability)]
        fitted = _with_edges(run.viability.mean(axis=2), *alone)[own] * fit.untreated().mean()
        offset, gain = fit.noise().mean(axis=1)
        residuals.append((wells.viability - fitted) / (spread * np.sqrt(offset + gain * fitted)))
        start += len(own)
    limit = -NormalDist().inv_cdf(_FALSE_OUTLIERS / (2 * len(cell)))
    return np.flatnonzero(np.abs(np.concatenate(residuals)) > limit)
