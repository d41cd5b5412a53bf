import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import isobole
from isobole.quality.grids import Grid
from isobole.quality.mqc import mqc_features, residual_maker

SIZES = [(3, 3), (4, 4), (6, 6), (8, 8), (10, 10), (2, 8), (5, 12), (16, 16)]


def features_of(percent):
    grid = Grid(*np.indices(percent.shape).reshape(2, -1))
    return grid, {name: v[0] for name, v in mqc_features(grid, percent.reshape(1, -1)).items()}


def noisy(grid, sd=0.03, seed=0):
    return grid + np.random.default_rng(seed).normal(0, sd, grid.shape)


def row_of(wells, **options):
    return isobole.qc(wells, **options).matrices.row(0, named=True)


def test_simple_features_follow_their_definitions():
    percent = np.array([[120, 80, 60], [90, 95, 30], [50, 20, -5.0]])
    _, found = features_of(percent)
    clipped = np.clip(percent, 0, 100)
    rsd = [100 * v.std(ddof=1) / v.mean() for v in (clipped[0], clipped[:, 0], clipped[1:, 1:])]
    shares = []
    for (row, column), value in np.ndenumerate(clipped):
        lower, higher = clipped[: row + 1, : column + 1], clipped[row:, column:]
        agreeing = (lower >= value).sum() + (higher <= value).sum() - 2
        shares.append(agreeing / (lower.size + higher.size - 2))
    assert found["dmso_v"] == 100
    assert [found["sa_min"], found["sa_max"]] == pytest.approx(sorted(rsd[:2]))
    assert found["sa_matrix"] == pytest.approx(rsd[2])
    assert found["mono_v"] == pytest.approx(np.mean(shares))


@pytest.mark.parametrize(("side", "seed"), [(4, 0), (6, 1), (6, 2), (10, 3)])
def test_p_values_agree_with_real_shuffles(side, seed):
    from scipy.stats import norm

    rng = np.random.default_rng(seed)
    percent = 50 + rng.normal(0, 10, (side, side)) + np.linspace(0, 5, side)
    grid, found = features_of(percent)
    cells = np.vstack([percent.ravel(), rng.permuted(np.tile(percent.ravel(), (20000, 1)), axis=1)])
    misfit = ((cells @ residual_maker(grid)) ** 2).sum(axis=1)
    assert found["smoothness_p"] == pytest.approx((misfit[1:] <= misfit[0]).mean(), abs=0.02)

    distance = np.sqrt(grid.squared_distances)
    weights = np.divide(1, distance, out=np.zeros_like(distance), where=distance > 0)
    centred = cells - percent.mean()
    moran = ((centred @ (weights / weights.sum(axis=1)[:, None])) * centred).sum(axis=1)
    z = (moran[0] - moran[1:].mean()) / moran[1:].std()
    assert found["moran_p"] == pytest.approx(2 * norm.sf(abs(z)), abs=0.02)


def test_a_constant_matrix_has_the_published_conventions():
    _, found = features_of(np.full((5, 5), 100.0))
    assert (found["moran_p"], found["smoothness_p"], found["sa_max"]) == (1, 0, 0)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("shape", ["additive", "flat", "synergistic", "only together"])
def test_smooth_matrices_are_good(simulated, size, shape):
    grid = simulated.surface(*size) if shape in ("additive", "synergistic") else np.ones(size)
    if shape == "synergistic":
        grid[1:, 1:] **= 4
    if shape == "only together":
        grid -= 0.9 * np.outer(*(np.linspace(0, 1, side) for side in size))
    assert row_of(simulated.matrix(noisy(grid)))["qc_class"] == "Good"


@pytest.mark.parametrize("side", [6, 8, 10])
@pytest.mark.parametrize("height", [-0.7, 0.4])
@pytest.mark.parametrize("drugs", [1, 2])
def test_bell_shaped_matrices_are_good(simulated, side, height, drugs):
    bell = np.sin(np.linspace(0, np.pi * 0.9, side)) ** 2
    grid = 1 + height * np.outer(bell, bell if drugs == 2 else np.ones(side))
    assert row_of(simulated.matrix(noisy(grid)))["qc_class"] == "Good"


@pytest.mark.parametrize("lost", ["corner", "single agents", "one agent", "off diagonal"])
def test_a_design_that_lacks_a_feature_is_still_good(simulated, lost):
    grid = noisy(simulated.surface(6, 6))
    row, column = np.indices(grid.shape)
    gaps = {
        "corner": row + column == 0,
        "single agents": row * column == 0,
        "one agent": row == 0,
        "off diagonal": (row * column > 0) & (row != column),
    }
    found = row_of(simulated.matrix(np.where(gaps[lost], np.nan, grid)))
    assert found["qc_class"] == "Good"
    assert (found["dmso_v"] is None) == (lost != "off diagonal")


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda grid: noisy(grid, 0.25), "scatter"),
        (lambda grid: grid[::-1, ::-1], "higher at high doses"),
        (lambda grid: grid * 0.3, "untreated well reads"),
        (lambda grid: grid * (np.arange(8) != 2)[:, None], "row or column"),
    ],
)
def test_faults_are_bad_and_named(simulated, spoil, words):
    grid = spoil(noisy(simulated.surface(8, 8)))
    wells = simulated.matrix(grid, viability_scale="fraction-viability")
    found = row_of(wells)
    assert found["qc_class"] == "Bad"
    assert found["p_bad"] == found["qc_confidence"] > 0.5
    assert words in found["qc_reason"]
    assert found["broken"]


def test_a_rising_readout_is_judged_like_a_falling_one(simulated):
    caspase = 1 + 5 * (1 - noisy(simulated.surface(8, 8)))
    assert row_of(simulated.matrix(caspase))["qc_class"] == "Good"
    assert row_of(simulated.matrix(caspase), rising=False)["qc_class"] == "Bad"
    assert row_of(simulated.matrix(noisy(caspase, 2)), rising=True)["qc_class"] == "Bad"


def test_motts_criteria(simulated):
    assert row_of(simulated.matrix(simulated.surface(8, 8)))["mott_failures"] is None
    flat = row_of(simulated.matrix(noisy(np.full((8, 8), 0.7), 0.01)))["mott_failures"]
    assert flat.split("; ")[:4] == ["control", "ic50", "single_agent_range", "combination_range"]


def test_order_of_rows_and_drugs_and_the_unit_do_not_matter(simulated):
    wells = simulated.matrix(noisy(simulated.surface(5, 7), 0.1))
    other = wells.sample(fraction=1, shuffle=True, seed=1).with_columns(
        drug1="drug2", drug2="drug1", dose1=pl.col("dose2") * 1000, dose2=pl.col("dose1") * 1000
    )
    assert_frame_equal(isobole.qc(wells).matrices, isobole.qc(other).matrices)


def test_a_matrix_takes_the_class_of_its_middle_run(simulated):
    grid = simulated.surface(8, 8)
    runs = [simulated.matrix(noisy(grid, sd, n), block=n) for n, sd in enumerate([0.02, 0.3, 0.03])]
    result = isobole.qc(pl.concat(runs))
    assert result.runs["qc_class"].to_list() == ["Good", "Bad", "Good"]
    assert result.matrices.select("qc_class", "bad_runs").rows() == [("Good", 1)]
    assert "Bad in 1 of 3 runs" in result.matrices["qc_reason"][0]


def test_three_drugs_are_classed_by_their_slices(simulated):
    def screen(sd):
        grids = [noisy(simulated.surface(6, 6) * 0.9**n, sd, n) for n in range(4)]
        slices = [simulated.matrix(g, drug3="ZZ", dose3=float(n)) for n, g in enumerate(grids)]
        return isobole.qc(pl.concat(slices)).matrices.drop_nulls("drug3")["qc_class"].to_list()

    assert (screen(0.02), screen(0.3)) == (["Good"], ["Bad"])


def test_a_lone_well_is_not_classed(simulated):
    result = isobole.qc(simulated.matrix([[np.nan, np.nan], [np.nan, 0.5]]))
    assert result.matrices["qc_class"].to_list() == [None]
    assert result.verdict.passed is None


def test_copies_are_flagged(simulated):
    grid = noisy(simulated.surface(5, 5))
    twice = pl.concat([simulated.matrix(noisy(grid), "D")] * 2)
    others = [simulated.matrix(g, n) for g, n in ((grid, "A"), (grid, "B"), (grid * 0.99, "C"))]
    found = isobole.qc(pl.concat([*others, twice])).matrices
    assert found["copied"].to_list() == [True, True, False, True]
    assert "B + Z on S" in found["qc_reason"][0]
    assert "exact copies" in found["qc_reason"][3]


def test_bliss_by_class(simulated):
    synergistic = simulated.surface(6, 6)
    excess = 100 * 0.2 * synergistic[1:, 1:].mean()
    synergistic[1:, 1:] *= 0.8
    wells = [simulated.matrix(synergistic), simulated.matrix(noisy(synergistic, 0.3), "B")]
    found = isobole.qc(pl.concat(wells)).bliss_by_class
    assert found.select("qc_class", "matrices").rows() == [("Good", 1), ("Bad", 1)]
    assert found["bliss_mean"][0] == pytest.approx(excess)
