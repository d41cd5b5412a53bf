import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import isobole
from isobole import InputError
from isobole.numerics.accuracy import r_squared
from isobole.wells.schema import MATRIX

QUICK = isobole.DoseAware(chains=2, draws=20, most_work=0)


@pytest.fixture(scope="module")
def fitted(small_lab):
    return isobole.fit(small_lab.measured, model=isobole.DoseAware(most_work=0))


def share_inside(table, column="viability"):
    return table.select(pl.col(column).is_between("lower", "upper").mean()).item()


def width(table):
    return (table["upper"] - table["lower"]).mean()


@pytest.mark.parametrize(
    ("model", "least"), [("tensor", 0.7), ("interaction", 0.7), ("bliss", 0.6)]
)
def test_models_predict_the_simulated_lab(small_lab, model, least):
    table = isobole.predict(small_lab.measured, at=small_lab.unmeasured, model=model)
    assert_frame_equal(table[small_lab.unmeasured.columns], small_lab.unmeasured)
    assert r_squared(*table["viability", "predicted"].to_numpy().T) > least
    assert share_inside(table) > 0.8


def test_an_untried_pair_stays_within_what_the_screen_has_shown(small_lab):
    wells, is_untried = small_lab.wells, pl.col("drug1").eq("Drug-01") & pl.col("dose2").gt(0)
    fit = isobole.fit(wells.filter(~is_untried), model=QUICK)
    fit.posterior.drawn["u"] += 1  # A low-rank term that has run wild.
    untried, tried = (fit.draws(wells.filter(own)).mean for own in (is_untried, ~is_untried))
    assert -0.1 < untried.min() < untried.max() < 1.3  # Draws of Bliss itself reach 1.2.
    assert np.ptp(tried) > 3


def test_the_default_is_accurate_and_calibrated(small_lab, fitted):
    table = fitted.predict(small_lab.unmeasured)
    assert r_squared(small_lab.lab.viability(table), table["predicted"].to_numpy()) > 0.96
    assert 0.86 < share_inside(table) < 0.95


def test_the_planted_pair_has_the_most_synergy(small_lab, fitted):
    table = fitted.predict(small_lab.wells.filter(pl.col("sample") == "Tumour-1"))
    best = table.sort("synergy").row(-1, named=True)
    assert (best["drug1"], best["drug2"]) == small_lab.lab.synergies[0]
    assert best["synergy_lower"] > 10
    assert (table.filter(pl.col("drug2").is_null())["synergy"] == 0).all()


def test_a_strong_interaction_may_be_stronger_or_weaker_on_another_sample():
    rng, lab = np.random.default_rng(0), isobole.SimulatedLab(drugs=12, samples=10, synergies=0)
    wells = lab.measure(lab.conditions()).with_columns(matrix=pl.struct(MATRIX).rank("dense"))
    matrix = wells["matrix"].to_numpy()
    is_strong = wells.select(pl.struct("drug1", "drug2").rank("dense") % 6 == 0).to_series()
    is_strong &= wells["drug2"].is_not_null()
    kill = (0.45 * rng.normal(1, 0.4, matrix.max() + 1))[matrix] * is_strong.to_numpy()
    wells = wells.with_columns(pl.col("viability") * (1 - kill))
    is_hidden = is_strong & pl.Series(rng.random(matrix.max() + 1)[matrix] < 0.4)
    table = isobole.predict(wells.filter(~is_hidden), at=wells.filter(is_hidden), model=QUICK)
    # The planted spread, 0.4, is above the model's third, so fewer than 90% are inside.
    assert 0.72 < share_inside(table.filter(pl.col("synergy") > 15)) < 0.95


def test_a_measured_matrix_leaves_little_doubt_about_its_synergy(small_lab):
    planted = pl.concat_list("drug1", "drug2") == list(small_lab.lab.synergies[0])
    own, wells = planted & pl.col("sample").eq("Tumour-1"), small_lab.wells
    seen, unseen = (
        isobole.predict(measured, at=wells.filter(own), model=QUICK).sort("synergy")[-1]
        for measured in (wells, wells.filter(~own))
    )
    spread = pl.col("synergy_upper") - pl.col("synergy_lower")
    assert seen.select(spread).item() < 0.65 * unseen.select(spread).item()


def test_few_pairs_and_no_single_agents_leave_new_pairs_calibrated(shared_data):
    wells = isobole.read_wells(shared_data / "screens" / "oneil_median.parquet")
    pair = wells.select(pl.struct("drug1", "drug2").rank("dense")).to_series().to_numpy()
    is_tried = np.random.default_rng(0).integers(0, 10, pair.max() + 1)[pair] == 0
    table = isobole.predict(wells.filter(is_tried), at=wells.filter(~is_tried)[::50], model=QUICK)
    assert 0.82 < share_inside(table) < 0.93  # Two short chains give slightly narrow intervals.


@pytest.mark.parametrize("factor", [0.6, 1.7, 0.1])
def test_untested_doses_are_predicted(small_lab, fitted, factor):
    asked = small_lab.unmeasured.with_columns(pl.col("dose1", "dose2") * factor)
    table = fitted.predict(small_lab.lab.measure(asked))
    assert np.abs(small_lab.lab.viability(table) - table["predicted"].to_numpy()).mean() < 0.06
    assert share_inside(table) > 0.85


@pytest.mark.parametrize("column", ["sample", "drug1"])
def test_the_unseen_get_wide_intervals(small_lab, fitted, column, caplog):
    table = fitted.predict(small_lab.unmeasured.with_columns(pl.lit("New").alias(column)))
    assert width(table) > 2 * width(fitted.predict(small_lab.unmeasured))
    assert "no data" in caplog.text


def test_one_sample_is_enough_and_says_little_of_others(small_lab):
    own = pl.col("sample") == "Tumour-1"
    table = isobole.predict(small_lab.measured.filter(own), at=small_lab.unmeasured)
    assert r_squared(*table.filter(own)["viability", "predicted"].to_numpy().T) > 0.8
    assert share_inside(table.filter(~own)) > 0.8


def test_wild_wells_do_little_harm(small_lab):
    wild = pl.when(pl.int_range(pl.len()) % 25 == 0).then(-40.0).otherwise("viability")
    table = isobole.predict(
        small_lab.measured.with_columns(viability=wild), at=small_lab.unmeasured, model=QUICK
    )
    assert r_squared(small_lab.lab.viability(table), table["predicted"].to_numpy()) > 0.93


def test_replicates_sharpen_the_fit_but_not_a_new_well(small_lab):
    replicated = small_lab.lab.measure(pl.concat([small_lab.measured] * 6))
    table = isobole.predict(replicated, at=small_lab.unmeasured, model=QUICK)
    assert 0.85 < share_inside(table) < 0.96


@pytest.mark.parametrize("model", [QUICK, isobole.Tensor(chains=2, warm_up=50, draws=5)])
def test_order_case_units_and_cores_change_nothing(small_lab, model):
    measured, asked = small_lab.measured.drop_nulls(), small_lab.unmeasured.drop_nulls()
    expected = isobole.predict(measured, at=asked, model=model, jobs=1)["predicted"]
    swapped = measured.reverse().rename(
        {"drug1": "drug2", "drug2": "drug1", "dose1": "dose2", "dose2": "dose1"}
    )
    swapped = swapped.with_columns(pl.col("dose1", "dose2") * 1000, unit=pl.lit("nM"))
    shouted = asked.with_columns(pl.col("drug1").str.to_uppercase(), unit=pl.lit("µM"))
    assert isobole.predict(swapped, at=shouted, model=model, jobs=2)["predicted"].equals(expected)
    assert not isobole.predict(measured, at=asked, model=model, seed=1)["predicted"].equals(
        expected
    )


def test_doses_in_an_unstated_other_unit_are_refused(small_lab):
    nanomolar = small_lab.wells.with_columns(pl.col("dose1", "dose2") * 1000)
    with pytest.raises(InputError, match="Only one of the tables states its dose units"):
        isobole.predict(nanomolar.with_columns(unit=pl.lit("nM")), at=nanomolar)


def test_a_warm_start_takes_new_drugs_and_fewer_sweeps(small_lab):
    earlier = isobole.fit(small_lab.measured.filter(pl.col("drug1") != "Drug-01"), model=QUICK)
    later = isobole.fit(small_lab.measured, model=QUICK, start=earlier)
    table = later.predict(small_lab.unmeasured)
    assert later.posterior.sweeps < earlier.posterior.sweeps
    assert r_squared(small_lab.lab.viability(table), table["predicted"].to_numpy()) > 0.94


def test_sampling_goes_on_until_the_diagnostics_are_met(small_lab):
    easy, hard = (
        isobole.fit(
            small_lab.measured[:300], model=isobole.DoseAware(2, 20, rhat, 1, 1e7)
        ).posterior
        for rhat in (2.0, 0.5)
    )
    assert hard.sweeps > 2 * easy.sweeps


def test_missing_single_agents_are_interpolated_in_log_dose():
    columns = ["sample", "drug1", "dose1", "drug2", "dose2", "viability"]
    rows = [
        ("s", "A", 0.1, None, 0, 0.9),
        ("s", "A", 10, None, 0, 0.3),
        ("s", "B", 1, None, 0, 0.5),
    ]
    singles = pl.DataFrame(rows, columns, orient="row")
    asked = pl.DataFrame([("s", "B", 1, "A", 1)], columns[:5], orient="row")
    assert isobole.predict(singles, at=asked, model="bliss")["predicted"][0] == pytest.approx(
        0.3, abs=0.01
    )


def test_a_users_own_model_works(small_lab):
    class Halves:
        def fit(self, wells, *, seed, jobs, start):
            return self

        def draws(self, conditions):
            return isobole.Draws(np.full((len(conditions), 8), 0.5), np.array([[0.1]]))

    row = isobole.predict(small_lab.measured, at=small_lab.unmeasured, model=Halves()).row(
        0, named=True
    )
    assert (row["predicted"], row["upper"]) == pytest.approx((0.5, 0.5 + 0.1645), abs=1e-3)
