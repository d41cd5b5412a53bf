from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy import special, stats

from isobole.numerics.nuts import CHAINS
from isobole.synergy import density_kernels as at
from isobole.synergy.experiments import Experiment
from isobole.synergy.fit import Axis, Fit, Wells, pose
from isobole.synergy.model import surface_model
from isobole.synergy.stack import Fitted, Stack

VARIANTS = {
    "default": {},
    "matern12": {"kernel": "matern12"},
    "matern52": {"kernel": "matern52"},
    "squared_exp": {"kernel": "squared-exponential"},
    "rational_quad": {"kernel": "rational-quadratic"},
    "homoscedastic": {"heteroscedastic": False},
    "robust": {"likelihood": "robust"},
    "pc_prior": {"pc_prior": True},
    "no_lower_asymptote": {"lower_asymptote": False},
    "no_interaction": {"interaction": False},
}


def posed(table, model):
    wells = Wells(*(table[name].to_numpy() for name in Wells._fields))
    return wells, pose(wells, (Axis.of(wells.dose1, model), Axis.of(wells.dose2, model)), model)


@pytest.mark.parametrize("variant", VARIANTS)
def test_density_and_summaries_match_bayesynergy(shared_data, variant):
    folder = shared_data / "reference"
    stored = pl.read_csv(folder / "density_check_values.csv", null_values="NA")
    stored = stored.row(by_predicate=pl.col("variant") == variant, named=True)
    model = surface_model("paper", **VARIANTS[variant])
    wells, problem = posed(
        pl.read_csv(folder / "mathews_DLBCL.csv").filter(drug2="ispinesib"), model
    )

    bottom, midpoint, theta, variance = np.array([[0.2, 0.4], [0.5, 0.3], [0.1, -0.2], [0.7, 1.4]])
    scalars = np.array(
        [*bottom, 1.2, 0.8, *midpoint, *variance, 0.9, 1.1, 0.15, 1, 1.3, 2, 1.5, 1, 1]
    )
    unconstrained, log_jacobian = np.log(scalars), np.log(scalars)
    unconstrained[:2], log_jacobian[:2] = special.logit(bottom), np.log(bottom * (1 - bottom))
    for place in (at.MIDPOINT, at.MIDPOINT + 1, at.LINK, at.LINK + 1):
        unconstrained[place], log_jacobian[place] = scalars[place], 0
    white = [np.sin(i + 2 * j) for i in range(1, 6) for j in range(1, 6) if model.interaction]
    free = problem.target.free
    point = np.array([*unconstrained[free], *white])[None, :, None].repeat(CHAINS, axis=2)

    # The reference samples theta, which is integrated out here.
    theta_given_midpoint = stats.norm(midpoint / (1 + variance), np.sqrt(variance / (1 + variance)))
    found = problem.log_density(point) - log_jacobian[free].sum()
    found += theta_given_midpoint.logpdf(theta).sum() + np.log(2) * model.pc_prior
    assert found == pytest.approx(stored.pop("log_density"), abs=1e-7)

    fitted = Fitted(
        Experiment(("", "", ""), (wells,), None), model, (Fit(problem, point, 0),), 0, 1
    )
    summaries = Stack.of([fitted], [[axis.doses for axis in problem.axes]]).quantities()
    for name, value in stored.items():
        if isinstance(value, float):
            assert summaries[name.lower()] == pytest.approx(value, abs=1e-7), name


@pytest.mark.parametrize(("preset", "rise"), [("paper", 0), (None, 0), (None, 0.4)])
@pytest.mark.parametrize("variant", VARIANTS)
def test_gradient_matches_finite_differences(matrix, preset, rise, variant):
    ragged = pl.concat([matrix(seed=n).sample(27, seed=n) for n in range(2)]).filter(
        (pl.col("dose1") != 1) | (pl.col("dose2") == 0)
    )
    ragged = ragged.with_columns(pl.col("viability") + rise * pl.col("dose1").sqrt())
    _, problem = posed(ragged, surface_model(preset, **VARIANTS[variant]))
    assert problem.target.gains.any() == (rise > 0)
    size, random = len(problem.start), np.random.default_rng(0)
    point = (problem.start + problem.scales * random.normal(size=(CHAINS, size))).T[None]
    nudges = 1e-6 * np.eye(size)[..., None]
    slopes = (problem.log_density(point + nudges) - problem.log_density(point - nudges)) / 2e-6
    np.testing.assert_allclose(problem.evaluate(point)[1][0], slopes, rtol=1e-4, atol=1e-3)


def test_density_is_finite_where_bliss_rounds_to_one(matrix):
    _, problem = posed(matrix(), surface_model("paper"))
    point = problem.start[None, :, None].repeat(CHAINS, axis=2)
    point[:, at.SLOPE : at.SLOPE + 2], point[:, at.MIDPOINT : at.MIDPOINT + 2] = np.log(40), 2
    assert all(np.isfinite(part).all() for part in problem.evaluate(point))


@pytest.mark.parametrize(("doses1", "doses2"), [(1, 1), (1, 5), (5, 1), (2, 3), (5, 5)])
def test_kernels_stay_within_their_scratch_space(matrix, doses1, doses2):
    table = matrix(doses=(1.0, 2.0, 3.0, 4.0, 5.0))
    table = table.filter(pl.col("dose1") <= doses1, pl.col("dose2") <= doses2)
    _, problem = posed(table, surface_model())
    size = len(problem.target.scratch)
    padded = np.full((size + 500, CHAINS), 7.0)
    problem = replace(problem, target=problem.target._replace(scratch=padded))
    problem.evaluate(problem.start[None, :, None].repeat(CHAINS, axis=2))
    assert (padded[size:] == 7).all()
