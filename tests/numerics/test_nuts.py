from functools import partial

import numpy as np
import pytest
from scipy import special, stats

from isobole.numerics.bridge import log_evidence
from isobole.numerics.chain_lanes import exp, spread
from isobole.numerics.jit import kernel, lean
from isobole.numerics.nuts import Effort, sample
from isobole.numerics.nuts_kernels import nuts_for

SHAPES = np.array([0.7, 1.0, 2.0, 5.0, 30.0, 900.0])


@lean
def log_density(shapes, x, gradient):
    """The steps x[i] - x[i - 1] are logs of gamma variables: skewed, and unlike in scale."""
    value = before = spread(0.0)
    for i in range(len(shapes)):
        step = x[i] - before
        value += shapes[i] * step - exp(step)
        gradient[i], before = shapes[i] - exp(step), x[i]
        if i:
            gradient[i - 1] -= gradient[i]
    return value


_advance, _advance_fixed = nuts_for(log_density), nuts_for(log_density, fixed=True)


@kernel
def advance(shapes, metric, scratch, tuning, random, trace):
    return _advance(shapes, metric, scratch, tuning, random, trace)


@kernel
def advance_fixed(shapes, metric, scratch, tuning, random, trace):
    return _advance_fixed(shapes, metric, scratch, tuning, random, trace)


@pytest.fixture(scope="module", params=[(advance, 9), (advance_fixed, 6)], ids=["nuts", "fixed"])
def draws(request):
    sampler, deepest = request.param
    effort = Effort((30, 50, 80, 100, 40), 5000, 0.9, deepest, stretches=2)
    start = np.zeros(len(SHAPES))
    half, whole = sample(
        partial(sampler, SHAPES), start, start + 1, effort, np.random.default_rng(0)
    )
    assert np.array_equal(whole.draws[:5000], half.draws)
    assert len(whole.draws) == 10_000
    return whole.draws


def test_draws_have_the_exact_quantiles(draws):
    steps = np.diff(draws, axis=1, prepend=0).swapaxes(1, 2).reshape(-1, len(SHAPES))
    uniform, shares = (
        stats.gamma.cdf(np.exp(steps), SHAPES),
        np.array([0.02, 0.16, 0.5, 0.84, 0.98]),
    )
    found = (uniform[..., None] < shares).mean(axis=0)
    assert (np.abs(found - shares) < 4 * np.sqrt(shares * (1 - shares) / 15_000)).all()


def test_bridge_sampling_finds_the_exact_integral(draws):
    def density(x):
        steps = np.diff(x, axis=1, prepend=0)
        return (SHAPES[:, None] * steps - np.exp(steps)).sum(axis=1)

    found = log_evidence(density, draws, np.random.default_rng(1))
    assert found == pytest.approx(special.gammaln(SHAPES).sum(), abs=0.02)
