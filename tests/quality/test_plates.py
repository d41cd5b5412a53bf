import logging

import numpy as np
import polars as pl
import pytest

import isobole
from isobole.quality.controls import on_used_plates
from isobole.quality.plates import check_plates
from isobole.wells.normalisation import normalise
from isobole.wells.table import as_wells

FIRST, ROW, COLUMN = pl.col("plate") == "P00", pl.col("r"), pl.col("c")


def controls(negative, positive, plate="P", **columns):
    signals = [*negative, *positive]
    roles = ["negative"] * len(negative) + ["positive"] * len(positive)
    table = {"plate": plate, "role": roles, "signal": np.array(signals, float), **columns}
    nothing = {"drug1": None, "dose1": 0.0, "drug2": None, "dose2": 0.0}
    return normalise(pl.DataFrame({"sample": "S", **nothing, **table}))


def shifted(wells, shift):
    return wells.with_columns(pl.col("viability") + shift * (pl.col("role") != "positive"))


def findings(wells, **options):
    found = check_plates(as_wells(wells), jobs=1, **options).findings
    return found.select("plate", "kind", "where").rows(), found["points"].to_list()


def test_control_statistics_match_hand_calculation():
    plate = isobole.qc(controls([90, 100, 110], [8, 10, 12])).plates.row(0, named=True)
    assert plate["z_prime"] == pytest.approx(1 - 3 * 12 / 90)
    assert plate["robust_z_prime"] == pytest.approx(1 - 3 * 1.4826 * 12 / 90)
    assert plate["ssmd"] == pytest.approx(-90 / np.hypot(10, 2))
    assert plate["robust_ssmd"] == pytest.approx(-90 / 1.4826 / np.hypot(10, 2))
    assert plate["signal_to_background"] == pytest.approx(10)
    assert (plate["negative_cv"], plate["positive_cv"]) == pytest.approx((10, 20))
    assert (plate["passed"], plate["reason"], plate["sample_z_prime"]) == (True, None, None)


def test_the_sample_forms_use_the_matrices_own_untreated_wells():
    corners = np.linspace(60, 100, 12)
    blocks = [None] * 3 + [str(n) for n in range(12)] + [None] * 3
    plate = isobole.qc(controls([99, 100, 101, *corners], [9, 10, 11], block=blocks)).plates
    assert plate["z_prime"][0] == pytest.approx(1 - 3 * 2 / 90)
    assert plate["sample_z_prime"][0] == pytest.approx(1 - 3 * (corners.std(ddof=1) + 1) / 70)


@pytest.fixture
def mixed():
    plates = {
        "fine": ([990, 1000, 1010], [99, 100, 101]),
        "also fine": ([980, 1000, 1020], [98, 100, 102]),
        "marginal": ([800, 1000, 1200], [99, 100, 101]),
        "low gain": ([99, 100, 101], [9.9, 10, 10.1]),
        "noisy": ([600, 1000, 1400], [99, 100, 101]),
        "no growth": ([149, 150, 151], [99, 100, 101]),
    }
    return as_wells(pl.concat(controls(*signals, name) for name, signals in plates.items()))


def test_failed_plates_are_left_out_and_named(mixed, caplog):
    with caplog.at_level(logging.WARNING):
        kept = on_used_plates(mixed)
    assert set(kept["plate"]) == {"fine", "also fine", "marginal", "low gain"}
    assert "noisy (Z' is -0.34)" in caplog.text
    assert "no growth (the untreated controls did not grow)" in caplog.text
    result = isobole.qc(mixed)
    assert result.checked.select(kept.columns).equals(kept)
    assert result.plates.filter(plate="marginal")["reason"][0] == "Z' is only 0.33"


def test_the_user_can_overrule(mixed):
    assert on_used_plates(mixed, keep_plates=["all"]).equals(mixed)
    assert set(mixed["plate"]) - set(on_used_plates(mixed, keep_plates=["noisy"])["plate"]) == {
        "no growth"
    }
    with pytest.raises(isobole.InputError, match="Did you mean noisy"):
        on_used_plates(mixed, keep_plates=["nosy"])


def test_when_every_plate_fails_qc_reports_and_fits_refuse(mixed):
    noisy = mixed.filter(plate="noisy")
    assert isobole.qc(noisy).plates["passed"].to_list() == [False]
    with pytest.raises(isobole.InputError, match="Every plate failed"):
        isobole.hits(noisy)


def test_plates_of_one_name_in_two_batches_are_judged_apart():
    wells = [f"A{n}" for n in range(1, 7)]
    good = controls([99, 100, 101], [9, 10, 11], "1", well=wells, batch="May")
    bad = controls([50, 100, 150], [9, 10, 11], "1", well=wells, batch="June")
    assert set(on_used_plates(as_wells(pl.concat([good, bad])))["batch"]) == {"May"}


@pytest.mark.parametrize(("layout", "count"), [("free", 3), ("fixed", 6), ("vehicle", 1)])
@pytest.mark.parametrize(
    ("shift", "kind", "where"),
    [
        (ROW == 5, "row", "E"),
        (COLUMN == 24, "column", "24"),
        (COLUMN / 23, "drift", "left to right"),
        (ROW.is_in([1, 16]) | COLUMN.is_in([1, 24]), "edge", "outer wells"),
    ],
)
def test_a_spatial_fault_is_named_and_measured(simulated, layout, count, shift, kind, where):
    places, points = findings(shifted(simulated.plates(layout, count), 0.15 * shift * FIRST))
    assert places == [("P00", kind, where)]
    assert points == pytest.approx([15], abs=4)


def test_a_fault_on_every_plate_of_a_layout_is_found(simulated):
    edge = ROW.is_in([1, 16]) | COLUMN.is_in([1, 24])
    plates = isobole.qc(shifted(simulated.plates("fixed", 4), -0.15 * edge), jobs=1).plates
    assert plates["edge_effect"].all()
    assert "on 4 plates of one layout" in plates["reason"][0]


def test_a_fault_of_dozens_of_plates_is_reported_once(simulated):
    result = isobole.qc(shifted(simulated.plates("fixed", 24, (8, 12)), 0.2 * (ROW == 2)), jobs=1)
    assert not result.plates["reason"].str.contains("one layout").any()
    assert repr(result).count("on 24 plates of one layout") == 1


def test_on_a_stamped_plate_a_stripe_needs_an_expectation(simulated):
    wells = shifted(simulated.plates("stamped"), 0.2 * (ROW == 7))
    assert findings(wells)[0] == []
    assert findings(wells, expected=wells["truth"])[0] == [("P00", "row", "G")]


def test_a_dose_matrix_that_fills_a_plate_is_no_gradient(simulated):
    wells = simulated.matrix(simulated.surface(8, 12), plate="P")
    names = [f"{row}{column}" for row in "ABCDEFGH" for column in range(1, 13)]
    assert findings(wells.with_columns(well=pl.Series(names)))[0] == []


def test_residuals_and_flags_line_up_with_the_given_wells(simulated):
    wells = shifted(simulated.plates(count=2, noise=0.02), 0.3 * (ROW == 3) * FIRST)
    wells = wells.sample(fraction=1, shuffle=True, seed=0)
    found = isobole.qc(wells, jobs=1).wells
    in_stripe = wells.select(FIRST & (ROW == 3)).to_series()
    assert found["flag"].str.contains("row stripe").fill_null(False).equals(in_stripe)
    treated = wells["role"] == "treated"
    assert found["residual"].filter(in_stripe & treated).mean() == pytest.approx(0.3, abs=0.05)
    assert found["residual"].filter(~in_stripe).std() < 0.05


@pytest.mark.parametrize("layout", ["free", "stamped", "vehicle"])
def test_a_rotated_plate_is_found_after_normalising_by_the_wrong_wells(simulated, layout):
    signal = 100 + 5000 * pl.col("viability")
    turned = pl.when(FIRST).then(signal.reverse().over("plate")).otherwise(signal)
    wells = normalise(simulated.plates(layout, 2).with_columns(signal=turned))
    assert isobole.qc(wells, jobs=1).plates["rotated"].to_list() == [True, False]


def test_a_rotation_that_leaves_the_controls_in_place_is_found_from_treated_wells(simulated):
    wells = simulated.plates("fixed", 4).with_columns(role=pl.lit("treated"))
    value = pl.col("viability")
    wells = wells.with_columns(pl.when(FIRST).then(value.reverse().over("plate")).otherwise(value))
    assert findings(wells.drop_nulls("drug1"))[0] == [("P00", "rotated", "")]


def test_replicates_that_disagree(simulated):
    values = {"A": [0.1, 0.7], "B": [0.2, 0.7], "C": [0.1, 0.15, 0.9]}
    wells = pl.concat(
        simulated.matrix([[np.nan, np.nan], [np.nan, value]], name)
        for name, replicates in values.items()
        for value in replicates
    )
    result = isobole.qc(wells)
    assert result.wells["flag"].is_not_null().to_list() == [1, 1, 0, 0, 0, 0, 1]
    assert result.matrices["discordant_wells"].to_list() == [2, 0, 1]


def test_copied_plates_and_rows(simulated):
    wells = simulated.plates(count=4)
    values = wells["viability"].to_numpy().reshape(4, 16, 24).copy()
    values[1], values[2, 3] = values[0], values[2, 1]
    plates = isobole.qc(wells.with_columns(viability=values.ravel()), jobs=1).plates
    assert plates["copied"].to_list() == [True, True, True, False]
    assert "values copied to or from plate P00" in plates["reason"][1]
    assert "row B copied to or from row D of plate P02" in plates["reason"][2]


def test_the_number_of_threads_does_not_matter(simulated):
    wells = as_wells(simulated.plates(count=20, shape=(8, 12)))
    one, two = (check_plates(wells, jobs=jobs).wells["residual"] for jobs in (1, 2))
    np.testing.assert_allclose(one, two, atol=1e-9)


@pytest.mark.parametrize("count", [1, 4])
def test_dose_series_that_run_across_the_plate_are_no_fault(simulated, count):
    dose, middle = 3.0**-COLUMN, 3.0 ** -(4 + ROW % 4)
    wells = simulated.plates(count=count, shape=(8, 12)).with_columns(
        viability=pl.col("viability") - pl.col("truth") + middle / (middle + dose),
        drug1=ROW,
        dose1=dose,
        drug2=None,
        dose2=0.0,
        role=None,
    )
    assert findings(wells)[0] == []
