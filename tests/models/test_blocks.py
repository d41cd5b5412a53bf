"""The dose-aware model's Gibbs blocks against Gaussian posteriors in closed form."""

import numpy as np
import polars as pl
import pytest

from isobole.models.block_kernels import Residuals
from isobole.models.blocks import DisjointEffects, Effects, Grouping
from isobole.models.dose_aware.cells import Cells
from isobole.models.dose_aware.chain import DoseAwareChain, Estimates
from isobole.models.dose_aware.curve_kernels import draw_scales
from isobole.models.dose_aware.curves import Curves
from isobole.models.dose_aware.doses import correlations
from isobole.numerics.lanes import table_of_rows
from isobole.wells.table import as_wells


def assert_draws_follow(draws, mean, covariance):
    deviation = np.sqrt(np.diag(covariance))
    assert (np.mean(draws, axis=0) - mean) / deviation == pytest.approx(0, abs=0.08)
    scale = np.outer(deviation, deviation)
    assert np.cov(np.transpose(draws)) / scale == pytest.approx(covariance / scale, abs=0.1)


def test_effects_follow_bayesian_regression():
    rng, size, count = np.random.default_rng(0), 5, 300
    features, y = table_of_rows(count), rng.normal(size=count).astype(np.float32)
    features[:] = rng.normal(size=features.shape) + rng.normal(size=(count, 1))
    roots = rng.uniform(0.02, 0.2, count).astype(np.float32)
    term = Grouping.of(np.arange(count), np.zeros(count, int)).term(features)
    effects, fit, draws = Effects(1, size, scale=0.5), Residuals(y.copy(), roots), []
    effects.mean[0, :size] = 0.3
    for _ in range(4000):
        effects.draw(term, fit, rng)
        draws.append(effects.values[0, :size].copy())
    x = features[:, :size] * roots[:, None]
    covariance = np.linalg.inv(x.T @ x + 4 * np.eye(size))
    assert_draws_follow(draws, covariance @ (x.T @ (y * roots) + 4 * 0.3), covariance)
    assert fit.value == pytest.approx(y - features @ effects.values[0], abs=1e-3)


def test_disjoint_effects_follow_bayesian_regression():
    rng, size = np.random.default_rng(0), 12
    group = rng.permutation(np.repeat(np.arange(19), [1, 2, 40, *rng.integers(1, 15, 16)]))
    features, y = table_of_rows(len(group)), rng.normal(size=len(group)).astype(np.float32)
    features[:] = rng.normal(size=features.shape) + rng.normal(size=(len(group), 1))
    roots = rng.uniform(0.2, 2, len(group)).astype(np.float32)
    grouping = Grouping.of(np.arange(len(group)), group)
    effects = DisjointEffects(grouping, size, scale=0.5, tails=8)
    effects.mean[0, :size], effects.group_root[:] = 0.3, rng.uniform(0.5, 2, 19)
    term, fit, draws = grouping.term(features), Residuals(y.copy(), roots), []
    for _ in range(4000):
        effects.draw(term, fit, rng)
        draws.append(effects.values[:, :size].copy())
    for g, own in enumerate(np.swapaxes(draws, 0, 1)):
        x, prior = (features[:, :size] * roots[:, None])[group == g], 4 * effects.group_root[g] ** 2
        covariance = np.linalg.inv(x.T @ x + prior * np.eye(size))
        mean = covariance @ (x.T @ (y * roots)[group == g] + prior * 0.3)
        assert_draws_follow(own, mean, covariance)
    assert fit.value == pytest.approx(y - np.vecdot(features, effects.values[group]), abs=1e-3)


def test_the_prior_of_effects_learns_their_scales_and_finds_the_odd_group():
    rng, effects = np.random.default_rng(0), Effects(5000, 3, scale=1, tails=8)
    mixing = np.sqrt(rng.chisquare(8, (5000, 1)) / 8)
    effects.values[:, :3] = rng.normal(size=(5000, 3)) * [0.5, 1, 3] / mixing
    effects.values[7, :3], effects.values[:, 3] = [10, 20, 60], 100  # Lane 3 is not theirs.
    for _ in range(30):
        effects.draw_prior(rng)
    assert effects.scale[0, :3] == pytest.approx([0.5, 1, 3], rel=0.05)
    assert effects.group_root.argmin() == 7


def test_curves_follow_gaussian_process_regression():
    doses, y = [0.1, 0.3, 3.0], np.array([0.9, 0.5, 0.2], np.float32)
    wells = pl.DataFrame(
        {"sample": "s", "drug1": "A", "dose1": doses, "drug2": None, "dose2": 0, "viability": y}
    )
    screen, rng = Cells.of(as_wells(wells)), np.random.default_rng(0)
    curves, roots = Curves(screen, rng), np.array([20, 0, 5], np.float32)
    prior_mean, fit, draws = (
        curves.alone[0, 1:].copy(),
        Residuals(y - curves.alone[0, 1:], roots),
        [],
    )
    for _ in range(4000):
        curves.draw(fit, rng)
        draws.append(curves.alone[0, 1:].copy())
    correlation = correlations(np.log10(doses))[curves.smoothness["mean"].choice[1]]
    prior = (curves.mean_spread[1] ** 2 + curves.scale[1] ** 2) * correlation
    covariance = np.linalg.inv(np.linalg.inv(prior) + np.diag(roots**2))
    assert_draws_follow(draws, prior_mean + covariance @ (roots**2 * (y - prior_mean)), covariance)


def test_scales_follow_their_density():
    rng, scale, draws = np.random.default_rng(0), np.ones(2), []
    for _ in range(6000):
        draw_scales(
            np.array([1, 2]), np.array([[0], [3.0]]), np.array([0, 0.8]), 4, (0.2, 0.5), scale, rng
        )
        draws.append(np.log(scale[1]))
    x = np.linspace(-3, 3, 2000)
    density = np.exp(-4 * x - 1.5 * np.exp(-2 * x) + 0.8 * np.exp(-x) - 2 * (x - 0.2) ** 2)
    assert_draws_follow(
        np.c_[draws],
        np.average(x, weights=density),
        np.cov(x, aweights=density, ddof=0).reshape(1, 1),
    )


def test_residuals_stay_true_over_sweeps(small_lab):
    screen = Cells.of(as_wells(small_lab.measured))
    chain = DoseAwareChain(screen, np.random.default_rng(0))
    estimates = Estimates.of(screen, chain.curves.alone.copy(), screen.viability)
    chain.use(estimates)
    chain.advance(60)
    updated = chain.residual
    chain.use(estimates)
    assert updated == pytest.approx(chain.residual, abs=1e-4)
    assert updated.std() < 0.1


def test_moving_a_sparse_sample_keeps_its_posterior():
    wells = pl.DataFrame(
        {
            "sample": ["s", "t"],
            "drug1": "A",
            "dose1": 1,
            "drug2": None,
            "dose2": 0,
            "viability": 0.3,
        }
    )
    rng = np.random.default_rng(0)
    curves = Curves(Cells.of(as_wells(wells)), rng)
    curves.loadings[1, 1], curves.scores[1], draws = 0.2, 0, []
    fit = Residuals(0.3 - curves.alone[:, 1], np.array([10, 0], np.float32))
    for _ in range(20_000):
        curves._move_sparse_samples(0.9, fit, rng)
        draws.append(curves.scores[1].copy())
    # The first well reads 0.8 + 0.2 x score with sd 0.1; the second has no weight.
    assert_draws_follow(draws, [-2, 0], np.diag([0.2, 1]))
