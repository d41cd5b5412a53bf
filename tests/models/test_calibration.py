"""The default model's sampler keeps the joint distribution of its parameters and the wells.

Parameters are drawn from the prior, as docs/methods/learning.md states it, and wells from them.
A correct sampler then leaves every statistic's distribution as it was, and moves every one.
"""

import numpy as np
import polars as pl
import pytest

from isobole import SimulatedLab
from isobole.models import blocks
from isobole.models.dose_aware import chain as chains
from isobole.models.dose_aware import curves, noise, tuning
from isobole.models.dose_aware.cells import Cells
from isobole.models.dose_aware.doses import CHOICES, Smoothness, correlations
from isobole.wells.table import as_wells

from .joint_distribution import drifting_or_stuck, spread


@pytest.fixture(scope="module")
def cells():
    wells = SimulatedLab(drugs=3, samples=3, synergies=0).conditions()
    return Cells.of(as_wells(wells.with_columns(viability=pl.lit(0.5))))


def roots(smoothness, space):
    for d in range(len(space.drugs)):
        own = space.treatments_of(d)
        yield own, np.linalg.cholesky(correlations(space.log_dose[own])[smoothness.choice[d + 1]])


def smooth_curves(smoothness, count, space, rng):
    smoothness.shares = rng.dirichlet(np.full(CHOICES, 0.3)) + 1e-12
    smoothness.choose(rng.choice(CHOICES, len(space.drugs) + 1, p=smoothness.shares))
    drawn = np.zeros((count, space.treatment_count))
    for own, root in roots(smoothness, space):
        drawn[:, own] = rng.standard_normal((count, len(root))) @ root.T
    return drawn


def draw_from_prior(chain, estimates, rng):
    cells, own, space = chain.cells, chain.curves, chain.cells.space
    drug, samples, factors = cells.axes.drug, len(space.samples), own.factors
    own.trend = rng.normal(tuning.USUAL_TREND, tuning.TREND_SPREAD)
    own.mean_spread = spread(tuning.USUAL_MEAN_SPREAD, rng, len(own.mean_spread))
    own.log_scale = rng.normal(np.log(tuning.USUAL_SCALE), tuning.SCALE_SPREAD)
    own.scale = rng.lognormal(own.log_scale, tuning.SCALE_SPREAD, len(own.scale))
    own.strength = spread(tuning.USUAL_STRENGTH, rng, factors)
    own.tilt, own.scores[1:] = rng.normal(0, own.strength), rng.normal(size=(factors, samples))
    mean, loadings, residuals = (
        smooth_curves(own.smoothness[kind], count, space, rng)
        for kind, count in (("mean", 1), ("loading", factors), ("residual", samples))
    )
    own.loadings[0, 1:] = (own.trend @ own.trend_basis + own.mean_spread[drug] * mean[0])[1:]
    own.loadings[1:, 1:] = (own.scale * (own.tilt + own.strength * loadings.T).T)[:, 1:]
    own.alone[:] = own.scores.T @ own.loadings + own.scale * residuals

    chain.v_scale = spread(1, rng, len(chain.v_scale))
    chain.v[:] = (chain.v_scale[drug] * smooth_curves(chain.v_smoothness, 16, space, rng)).T
    for effects in (chain.u, *chain.effects.values()):
        size, groups, tails = effects.size, len(effects.values), effects.tails
        mean, scale = effects.mean[0, :size], effects.scale[0, :size]
        mean[:] = rng.normal(0, effects.mean_scale, size)
        scale[:] = spread(effects.usual_scale, rng, size)
        if np.isfinite(tails):
            effects.group_root[:] = np.sqrt(rng.chisquare(tails, groups) / tails)
        effects.values[:, :size] = rng.normal(mean, scale / effects.group_root[:, None])

    errors = chain.noise
    errors.overall = spread(tuning.USUAL_NOISE, rng) ** -2
    errors.by_band = rng.gamma(tuning.BAND_SHAPE, 1 / tuning.BAND_SHAPE, len(errors.by_band))
    errors.by_sample = rng.gamma(tuning.SAMPLE_SHAPE, 1 / tuning.SAMPLE_SHAPE, samples)
    mixing = rng.chisquare(tuning.TAILS, len(cells.weights)) / tuning.TAILS
    precision = errors.precisions()[cells.conditions.sample, estimates.bands]
    chain.root_weight = np.sqrt(precision * mixing).astype(np.float32)
    chain.use(estimates)
    cells.viability += rng.normal(0, 1 / chain.root_weight) - chain.residual
    chain.use(estimates)


def statistics(chain):
    """Each part's size, and its squared distance from its prior's centre on its prior's scale."""
    own, space, drug, errors = chain.curves, chain.cells.space, chain.cells.axes.drug, chain.noise
    smoothness = own.smoothness | {"v": chain.v_smoothness}
    standard = {
        "mean": (own.loadings[:1] - own.trend @ own.trend_basis) / own.mean_spread[drug],
        "loading": (((own.loadings[1:] / own.scale).T - own.tilt) / own.strength).T,
        "residual": (own.alone - own.scores.T @ own.loadings) / own.scale,
        "v": chain.v.T / chain.v_scale[drug],
    }
    precision = errors.precisions()[chain.cells.conditions.sample, chain.estimates.bands]
    found = {
        "trend": own.trend[1],
        "scale": np.log(own.scale[1:]).mean(),
        "scale apart": np.sum((np.log(own.scale[1:]) - own.log_scale) ** 2),
        "strength": own.strength[0],
        "tilt": abs(own.tilt[0]),
        "scores": np.sum(own.scores[1:] ** 2),
        "v size": chain.v_scale[1],
        "noise": errors.overall,
        "noise of a sample": errors.by_sample[0],
        "noise of a band": errors.by_band[-1],
        "errors": np.sum(np.log1p(chain.residual**2 * precision)),
        "weighted errors": np.sum((chain.residual * chain.root_weight) ** 2),
    }
    for kind, values in standard.items():
        found[f"{kind} smoothness"] = smoothness[kind].choice[1:].sum()
        found[f"{kind} curves"] = sum(
            np.sum(np.linalg.solve(root, values[:, own].T) ** 2)
            for own, root in roots(smoothness[kind], space)
        )
    for level, effects in (("u", chain.u), *chain.effects.items()):
        apart = ((effects.values - effects.mean) / effects.scale)[:, : effects.size]
        found[f"{level} effects"] = np.sum((apart.T * effects.group_root) ** 2)
        found[f"{level} spread"] = np.log(effects.scale[0, : effects.size]).mean()
    return found


def faults(cells, repeats):
    rng, pairs = np.random.default_rng(0), []
    alone = np.tile(0.7 - 0.2 * cells.axes.position, (len(cells.space.samples), 1))
    estimates = chains.Estimates.of(cells, alone, cells.conditions.bliss(alone))
    for _ in range(repeats):
        chain = chains.DoseAwareChain(cells, rng)
        chain.sweeps = tuning.WITHOUT_MATRICES
        draw_from_prior(chain, estimates, rng)
        before = statistics(chain)
        chain.advance(4)
        pairs.append((before, statistics(chain)))
    return drifting_or_stuck(pairs)


@pytest.fixture(autouse=True)
def _no_cap_on_pairs(monkeypatch):
    """The cap on three of the pairs' spreads is no part of the prior."""
    monkeypatch.setattr(chains, "CURVE_SHAPES", slice(0))


def test_sweeps_keep_the_joint_distribution(cells):
    assert faults(cells, 1000) == set()


def scaled(function, factor):
    return lambda *arguments: factor * function(*arguments)


def without_determinant(self, scatter, count, rng, draw=Smoothness.draw):
    draw(self, scatter, 0, rng)


def without_noise(precision, shift, rng):
    return np.linalg.solve(precision, shift)


@pytest.mark.parametrize(
    ("owner", "name", "broken", "fault"),
    [
        (Smoothness, "draw", lambda *_: None, "residual smoothness"),
        (Smoothness, "draw", without_determinant, "residual curves"),
        (curves, "draw_normal", without_noise, "scores"),
        (blocks, "bulk_normals", scaled(blocks.bulk_normals, 0.8), "matrix effects"),
        (noise, "bulk_gammas", scaled(noise.bulk_gammas, 1.3), "noise"),
    ],
)
def test_a_broken_sampler_is_caught(cells, monkeypatch, owner, name, broken, fault):
    monkeypatch.setattr(owner, name, broken)
    assert fault in faults(cells, 300)
