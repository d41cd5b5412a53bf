import numpy as np
import polars as pl
import pytest
from scipy.optimize import minimize

import isobole
from isobole.models.block_kernels import Prior, Residuals
from isobole.models.pairs.chain import Layout, PairChain
from isobole.models.pairs.entries import Entries
from isobole.models.pairs.factorisation import Factorisation, Known, Settings
from isobole.models.pairs.kernels import Sided, draw_sided
from isobole.models.pairs.model import Pairs
from isobole.models.pairs.pmf import Pmf
from isobole.models.pairs.posterior import PairPosterior
from isobole.numerics.accuracy import r_squared
from isobole.numerics.lanes import table_of_rows
from isobole.numerics.random import stream
from isobole.wells.space import Space

MODELS = ["pairs", "pmf"]


def predicted(known, asked, model="pairs"):
    return isobole.predict(known, at=asked.drop("value"), model=model, jobs=1)


def accuracy(known, hidden, model):
    table = predicted(known, hidden, model)
    covered = hidden["value"].is_between(table["lower"], table["upper"]).mean()
    return r_squared(hidden["value"].to_numpy(), table["predicted"].to_numpy()), covered


def test_metropolis_steps_match_the_density_by_quadrature():
    others, values = np.array([-0.5, 0.4, 1.0], np.float32), np.array([0.3, 0.5, 0.9], np.float32)

    def fitted(own):
        return (own + others + 0.9 * np.abs(own - others)) / 2

    sides = np.column_stack([np.zeros(3), others]).ravel().astype(np.float32)
    offsets, side, zeros = (np.array(a, np.uint32) for a in ([0, 3], [0, 2, 4], [0, 0, 0]))
    term = Sided(offsets, side, table_of_rows(1, 1), zeros, sides, np.full(3, 0.9, np.float32))
    uncoupled = np.empty(0, np.int64), np.empty((0, 0))
    prior = Prior(table_of_rows(1, -0.3), table_of_rows(1, 1), np.ones(1, np.float32), *uncoupled)
    fit = Residuals(values - fitted(0), np.full(3, 2, np.float32))
    own, rng, drawn = table_of_rows(1), stream(0), []
    for _ in range(8000):
        draw_sided(own, 1, term, prior, fit, rng)
        drawn.append(own[0, 0])
    grid = np.linspace(-6, 4, 2001)
    density = np.exp(-2 * np.sum((values - fitted(grid[:, None])) ** 2, 1) - (grid + 0.3) ** 2 / 2)
    exact = np.interp([0.1, 0.5, 0.9], density.cumsum() / density.sum(), grid)
    assert np.quantile(drawn, [0.1, 0.5, 0.9]) == pytest.approx(exact, abs=0.07)


@pytest.mark.parametrize("samples", [1, 7])
def test_predictions_agree_with_the_samplers_residuals(pair_screen, samples):
    entries = Entries.of(pair_screen(10, samples))
    chain = PairChain(Layout(entries), stream(0))
    chain.advance(60)
    drawn = {name: values[..., None] for name, values in chain.parameters().items()}
    tails = {name: effects.tails for name, effects in chain.effects.items()}
    posterior = PairPosterior(entries, drawn, chain.layout.by_pair.keys, tails, 1, 0)
    mean = posterior.draws(entries.conditions).mean[:, 0]
    expected = entries.standard - chain.fit.value
    assert (mean - entries.centre) / entries.spread == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(("model", "least"), [("pairs", 0.9), ("pmf", 0.8)])
def test_hidden_pairs_are_predicted_and_covered(pair_screen, model, least):
    screen = pair_screen(40)
    r2, covered = accuracy(screen[:400], screen[400:], model)
    assert r2 > least
    assert 0.84 < covered < 0.98


def test_samples_share_strength(pair_screen):
    screen = pair_screen(16, 10, own=15)
    together, alone = (accuracy(screen[:600], screen[600:], model)[0] for model in MODELS)
    assert together > alone + 0.25


@pytest.mark.parametrize("model", MODELS)
def test_order_and_units_do_not_matter(pair_screen, model):
    screen = pair_screen(12)
    known, hidden = screen[:40], screen[40:]
    swap = {"drug1": "drug2", "drug2": "drug1"}
    changed = known.reverse().rename(swap).with_columns(pl.col("value") * 1024)
    one, other = predicted(known, hidden, model), predicted(changed, hidden.rename(swap), model)
    assert other["predicted"].to_numpy() / 1024 == pytest.approx(one["predicted"], rel=1e-4)


@pytest.mark.parametrize("model", MODELS)
def test_unseen_drugs_and_samples_get_wider_intervals(pair_screen, model):
    screen = pair_screen()
    asked = pl.DataFrame(
        {"sample": ["S0", "S0", "new"], "drug1": ["D01", "new", "D01"], "drug2": "D02", "value": 0}
    )
    table = predicted(screen, asked, model)
    seen, *unseen = table["upper"] - table["lower"]
    assert min(unseen) > 1.5 * seen


@pytest.mark.parametrize("model", [Pairs(), Pmf(), Pmf.published()])
@pytest.mark.parametrize("rows", [0, 1, 3])
def test_a_fit_to_almost_nothing_still_draws(pair_screen, model, rows):
    screen = pair_screen(6, 2)
    posterior = model.fit(screen[:rows], seed=0, jobs=1, start=None)
    conditions = Space.of(screen).encode(screen)
    draws = posterior.draws(conditions)
    assert (draws.mean.std(axis=1) > 0).all()
    assert np.array_equal(draws.mean[5:], posterior.draws(conditions[5:]).mean)


def test_repeats_widen_the_interval_of_a_new_measurement(pair_screen):
    screen = pair_screen(noise=1)
    repeated = pl.concat(screen.with_columns(pl.col("value") + shift) for shift in (-10, 10))
    table = predicted(repeated, screen)
    assert (table["upper"] - table["lower"]).min() > 2 * 1.645 * 10


def test_nesterov_steps_reach_the_minimum_of_a_general_optimiser():
    rng = np.random.default_rng(0)
    first, second = np.triu_indices(8, 1)
    known = Known(8, first, second, rng.standard_normal(len(first)))

    def loss(flat):
        return Factorisation(*flat.reshape(2, 8, 8)).loss(known, 1.0)

    settings = Settings(penalty=1.0, rate=0.3, momentum=0.9, batches=1, epochs=1000)
    best = minimize(loss, rng.standard_normal(128), method="L-BFGS-B", options={"maxfun": 10**5})
    assert Factorisation.of(known, settings, stream(0)).loss(known, 1.0) == pytest.approx(
        best.fun, rel=1e-3
    )


def test_a_runaway_descent_is_slowed_until_it_settles():
    first, second = np.triu_indices(6, 1)
    known = Known(6, first, second, np.linspace(-1, 1, len(first)))
    fit = Factorisation.of(known, Settings(rate=500.0), stream(0))
    assert fit.at(first, second) == pytest.approx(known.values, abs=0.1)


def test_almanac_efficacy_with_half_known(shared_data):
    screen = isobole.read_measured(shared_data / "pairs" / "almanac_786-0_efficacy.csv")
    screen = screen.sample(fraction=1, shuffle=True, seed=1)
    assert accuracy(screen[:2566], screen[2566:], "pairs")[0] > 0.85
