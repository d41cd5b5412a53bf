from itertools import product

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import isotonic_regression, minimize

import isobole
from isobole.ranking.isotonic import isotonic

DOSES = (0, 0.01, 0.1, 1, 10)


def wells_of(viability, drugs="AB", sample="tumour", doses=DOSES, noise=0.0, seed=0):
    grid = np.array(list(product(doses, repeat=len(drugs))), float)
    errors = noise * np.random.default_rng(seed).standard_normal(len(grid))
    columns = {"sample": sample, "viability": viability(*grid.T) + errors}
    for slot, drug in enumerate(drugs, 1):
        columns |= {f"drug{slot}": drug, f"dose{slot}": grid[:, slot - 1]}
    return isobole.read_wells(pl.DataFrame(columns), scale="fraction-viability")


def log_linear(slope):
    return lambda *doses: 1 - slope * sum(np.log10(np.maximum(d, 1e-3)) + 3 for d in doses)


def quadratic_programme(values, weights):
    cells, eye = np.arange(values.size).reshape(values.shape), np.eye(values.size)
    steps = np.concatenate(
        [-np.diff(eye[cells], axis=axis).reshape(-1, values.size) for axis in range(values.ndim)]
    )
    y, w = values.ravel(), weights.ravel()
    return minimize(
        lambda x: (w @ (x - y) ** 2, 2 * w * (x - y)),
        np.zeros(len(y)),
        jac=True,
        method="SLSQP",
        constraints={"type": "ineq", "fun": lambda x: steps @ x, "jac": lambda _: steps},
        options={"ftol": 1e-14, "maxiter": 500},
    ).x.reshape(values.shape)


@given(st.lists(st.integers(2, 4), min_size=2, max_size=3), st.integers(0, 999))
def test_isotonic_fit_matches_a_quadratic_programme(shape, seed):
    rng = np.random.default_rng(seed)
    values = (rng.standard_normal(shape) - 0.4 * np.indices(shape).sum(axis=0)).round(1)
    weights = rng.integers(0, 4, shape).astype(float)
    weights.flat[0] = 1
    fitted, measured = isotonic(values, weights), weights > 0
    assert fitted[measured] == pytest.approx(
        quadratic_programme(values, weights)[measured], abs=1e-5
    )
    assert all((np.diff(fitted, axis=axis) <= 1e-12).all() for axis in range(len(shape)))


def test_in_one_dimension_it_pools_adjacent_violators():
    values = np.random.default_rng(0).standard_normal(300) - np.linspace(0, 3, 300)
    expected = isotonic_regression(values, increasing=False).x
    assert isotonic(values, np.ones(300)) == pytest.approx(expected)


def test_index_is_the_weakest_control_less_the_median_target():
    slopes = {"t1": 0.05, "t2": 0.08, "t3": 0.12, "c1": 0.01, "c2": 0.03}
    wells = pl.concat(wells_of(log_linear(slope), sample=name) for name, slope in slopes.items())
    result = isobole.follow_up(wells, controls=["c1", "C2"])
    top = result.summary.row(0, named=True)
    # Over three decades of each drug, the sum of the shifted log doses averages 5.
    assert (top["target"], top["dose1"], top["dose2"]) == ("all targets", 10, 10)
    assert (top["mean"], top["area"], top["best"]) == pytest.approx((0.25, 2.25, 0.4))
    assert result.summary["target"].to_list() == ["all targets", "t3", "t2", "t1"]


def test_samples_on_different_doses_are_interpolated_in_log_dose():
    target = wells_of(log_linear(0.1), doses=(0, 0.03, 0.3, 3))
    wells = pl.concat([target, wells_of(log_linear(0.02), sample="normal")])
    surface = isobole.follow_up(wells, controls=["normal"]).surfaces
    assert (surface["dose1"].unique().sort()[1], surface["dose1"].max()) == (0.03, 3)
    expected = 1 - log_linear(0.08)(surface["dose1"].to_numpy(), surface["dose2"].to_numpy())
    assert surface["therapeutic_index"].to_numpy() == pytest.approx(expected, abs=1e-5)


def test_two_like_drugs_are_best_mixed_evenly():
    mixtures = isobole.follow_up(wells_of(log_linear(0.1))).mixtures.filter(pl.col("total") > 0.05)
    total = mixtures["total"].to_numpy()
    assert (mixtures["dose1"] + mixtures["dose2"]).to_numpy() == pytest.approx(total, rel=1e-4)
    assert mixtures["dose1"].to_numpy() / total == pytest.approx(0.5, abs=0.1)
    assert mixtures["efficacy"].to_numpy() == pytest.approx(0.2 * np.log10(total * 500), abs=0.002)


def test_only_an_active_third_drug_adds():
    def verdicts(viability, seed):
        wells = wells_of(viability, "ABC", noise=0.06, seed=seed)
        return isobole.follow_up(wells).third_drug["adds"].to_list()

    inert = [verdicts(lambda a, b, c: log_linear(0.11)(a, b), seed) for seed in range(20)]
    assert np.mean(inert, axis=0)[:2].min() > 0.9
    assert np.mean(inert, axis=0)[2] <= 0.1
    assert verdicts(log_linear(0.08), 0) == [True, True, True]


def test_a_step_with_no_dose_response_gets_no_verdict():
    wells = wells_of(lambda a, b, c: log_linear(0.08)(a, b) - 0.3 * (c > 0), "ABC", noise=0.02)
    verdict = isobole.follow_up(wells).third_drug.row(2, named=True)
    assert verdict["adds"] is None
    assert "no dose response" in verdict["note"]


def test_pairs_and_triples_share_the_tables():
    pair, triple = wells_of(log_linear(0.1), "AD"), wells_of(log_linear(0.05), "BCE")
    result = isobole.follow_up(pl.concat([pair, triple], how="diagonal"))
    assert result.summary.select("drug3", "dose3").rows() == [(None, None), ("E", 10)]
    assert result.smoothed["dose3"].null_count() == 25


def test_order_of_drugs_and_rows_does_not_matter():
    wells = wells_of(lambda a, b, c: 1 / (1 + a + 3 * b + c * a), "CAB", noise=0.03)
    swap = {"drug1": "drug2", "drug2": "drug1", "dose1": "dose2", "dose2": "dose1"}
    one, two = isobole.follow_up(wells), isobole.follow_up(wells.reverse().rename(swap))
    assert all(table.equals(two.tables()[name]) for name, table in one.tables().items())


def test_drugs_not_measured_alone_are_never_the_best_mixture():
    wells = wells_of(log_linear(0.1), doses=DOSES[1:])
    result = isobole.follow_up(wells)
    assert result.mixtures.select(pl.min_horizontal("dose1", "dose2").min()).item() > 0
    assert result.smoothed.filter(dose1=0, dose2=1)["smoothed"].to_list() == [None]


def test_mass_and_molar_doses_are_not_added(caplog):
    wells = wells_of(log_linear(0.08), "ABC").with_columns(
        pl.col(f"drug{n}").replace({"A": "uM", "B": "uM", "C": "ug/mL"}).alias(f"unit{n}")
        for n in (1, 2, 3)
    )
    result = isobole.follow_up(wells)
    assert result.mixtures.is_empty()
    assert "no total" in caplog.text
    assert result.third_drug["gain_on_top"].to_list() == pytest.approx([0.32] * 3)


def test_unusable_input_is_refused():
    wells = wells_of(log_linear(0.1))
    with pytest.raises(isobole.InputError, match="no dense matrix"):
        isobole.follow_up(wells.filter(pl.col("dose1") == pl.col("dose2")))
    elsewhere = wells_of(log_linear(0.1), "AC", sample="normal")
    with pytest.raises(isobole.InputError, match="on every control"):
        isobole.follow_up(pl.concat([wells, elsewhere]), controls=["normal"])
    with pytest.raises(isobole.InputError, match="rises with dose"):
        isobole.follow_up(wells_of(log_linear(-0.1)))


def test_real_triples_keep_to_their_own_blocks(shared_data, command, tmp_path):
    source = shared_data / "files" / "synergyfinder" / "NCATSTable.csv"
    assert command("follow-up", source, "-o", tmp_path).status == 0
    smoothed = pl.read_csv(tmp_path / "smoothed.csv")
    assert (len(smoothed), smoothed["wells"].max()) == (2400, 1)
    given = pl.read_csv(source, columns=["response"])["response"]
    assert smoothed["observed"].sum() == pytest.approx(given.sum() / 100)
    assert len(pl.read_csv(tmp_path / "third_drug.csv")) == 6


@pytest.mark.parametrize("doses", [(0.1, 1), (10, 10), (0.01, 0), (1, 10)])
@pytest.mark.parametrize("reading", [-9, -0.6, 4])
def test_one_wild_well_hardly_moves_a_score(doses, reading):
    wells = wells_of(log_linear(0.06), noise=0.02)
    is_wild = (pl.col("dose1") == doses[0]) & (pl.col("dose2") == doses[1])
    spoilt = wells.with_columns(viability=pl.when(is_wild).then(reading).otherwise("viability"))
    clean, found = (isobole.follow_up(table) for table in (wells, spoilt))
    assert found.summary["mean"][0] == pytest.approx(clean.summary["mean"][0], abs=0.01)
    assert found.summary["best"][0] == pytest.approx(clean.summary["best"][0], abs=0.08)
    assert "wild-wells" in [notice.kind for notice in found.notices]
