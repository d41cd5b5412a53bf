"""The paper's posterior, against draws from its prior that are weighted by their likelihood."""

import numpy as np
import polars as pl
import pytest
from scipy import special, stats

from isobole import fit_matrix

DOSES = (0.3, 3.0)
CORRELATIONS = {
    "matern32": lambda r: (1 + np.sqrt(3) * r) * np.exp(-np.sqrt(3) * r),
    "squared-exponential": lambda r: np.exp(-(r**2) / 2),
}


def prior_draws(kernel, count=150_000):
    """Viability and Bliss's expectation on the grid with its edges, and the noise."""
    random, x = np.random.default_rng(0), np.log10(DOSES)[:, None, None]
    pair = (2, count)
    bottom, slope = random.beta(1, 1.25, pair), random.exponential(1, pair)
    midpoint = random.normal(0, np.sqrt(1 + 2 / random.gamma(3, 1, pair)))
    alone = bottom + (1 - bottom) * special.expit(-np.log(10) * slope * (x - midpoint))
    alone = np.concatenate([np.ones((1, *pair)), alone])
    bliss = alone[:, None, 0] * alone[None, :, 1]

    near = CORRELATIONS[kernel](np.ptp(x) * random.gamma(5, 1 / 5, count))
    factor = np.array([[np.ones(count), np.zeros(count)], [near, np.sqrt(1 - near**2)]])
    field = np.einsum("ikn,kln,jln->ijn", factor, random.normal(size=(2, 2, count)), factor)
    field *= np.exp(random.normal(1, 1, count) / 2)
    p, (b1, b2) = bliss[1:, 1:], random.normal(1, 0.1, pair)
    surface, odds = bliss.copy(), special.logit(p)
    surface[1:, 1:] = p * special.expit(odds + b1 * field) + (1 - p) * special.expit(
        odds + b2 * field
    )
    return surface, bliss, np.abs(random.standard_cauchy(count))


@pytest.mark.parametrize("kernel", CORRELATIONS)
def test_posterior_and_bayes_factor_match_importance_sampling(matrix, kernel):
    # Replicates far apart keep the likelihood wide, so that many of the draws count.
    exact = matrix(0.3, noise=0, doses=DOSES)
    table = pl.concat(exact.with_columns(pl.col("viability") + gap) for gap in (-0.3, 0.3))
    surface, bliss, sigma = prior_draws(kernel)
    wells = table["viability"].to_numpy().reshape(2, 3, 3, 1)
    weights, null = (
        np.exp(stats.norm.logpdf(wells, f, sigma * np.sqrt(f + 0.5)).sum(axis=(0, 1, 2)))
        for f in (surface, bliss)
    )
    assert weights.sum() ** 2 / (weights**2).sum() > 1000

    posterior = fit_matrix(table, preset="paper", kernel=kernel, noise_ratio=0.5)
    excess = 100 * (bliss - surface)[1:, 1:]
    expected = {
        "synergy": excess.mean(axis=(0, 1)),
        "vus_syn": -excess.clip(0).mean(axis=(0, 1)),
        "rvus_f": 100 - 100 * surface[1:, 1:].mean(axis=(0, 1)),
    }
    draws = posterior.draws()
    for name, values in expected.items():
        mean = np.average(values, weights=weights)
        sd = np.sqrt(np.average((values - mean) ** 2, weights=weights))
        assert draws[name].mean() == pytest.approx(mean, abs=0.1 * sd), name
        assert draws[name].std() == pytest.approx(sd, rel=0.1), name
    assert posterior.log_bayes_factor() == pytest.approx(
        np.log(weights.sum() / null.sum()), abs=0.15
    )
