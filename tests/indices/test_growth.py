"""Growth-rate values and metrics, and synergy that the speed of growth does not change."""

import numpy as np
import polars as pl
import pytest

import isobole

DOSES = 3.0 ** np.arange(-3, 4)


def gr(dose):
    """It is 0.5 at dose 1 / 2."""
    return -0.5 + 1.5 / (1 + dose)


def after(doublings, boost=0.0):
    """Viability, where a mixture also loses `boost` doublings for each of the untreated cells'."""
    return lambda a, b: ((1 + gr(a)) * (1 + gr(b)) / 4 * 0.5 ** (boost * (a * b > 0))) ** doublings


@pytest.mark.parametrize("doublings", [1.5, 4])
def test_a_day_zero_read_and_a_doubling_time_agree(measure, doublings):
    wells = measure(after(doublings), DOSES, [1.0])
    results = (
        isobole.growth(wells.with_columns(day0=0.5**doublings)),
        isobole.growth(wells, doubling_time=72 / doublings, exposure_hours=72),
        isobole.growth(
            wells.with_columns(duration=pl.lit("3 d")), doubling_time={"s000": 72 / doublings}
        ),
    )
    for result in results:
        alone = result.values.filter(drug1="A", dose2=0)
        assert alone["gr"].to_numpy() == pytest.approx(gr(alone["dose1"].to_numpy()))
        first, second = result.metrics.rows(named=True)
        assert (first["gr50"], first["gr_max"]) == pytest.approx((0.5, gr(27)), rel=1e-3)
        assert (second["gr50"], second["note"]) == (None, "GR50 needs 3 doses.")


def test_intervals_hold_the_truth(measure, coverage):
    wells = measure(after(1.5), DOSES / 3, [1.0], noise=0.02, samples=400)
    wells = wells.filter(dose2=0).with_columns(day0=0.5**1.5)
    metrics = isobole.growth(wells).metrics
    assert 0.92 <= coverage(metrics, "gr50", 0.5) <= 0.98
    assert 0.92 <= coverage(metrics, "gr_max", gr(9)) <= 0.98


def test_the_published_example(shared_data):
    folder = shared_data / "files" / "gr"
    counts, expected = (
        pl.read_csv(folder / f"toy_example_{name}.tsv", separator="\t")
        for name in ("input1", "output")
    )
    wells = counts.select(
        sample=pl.concat_str("cell_line", "perturbation", "time", separator=" "),
        drug1="agent",
        dose1="concentration",
        viability=pl.col("cell_count") / pl.col("cell_count__ctrl"),
        day0=pl.col("cell_count__time0") / pl.col("cell_count__ctrl"),
    )
    values = isobole.growth(wells).values
    assert values["gr"].to_list() == pytest.approx(expected["GRvalue"].to_list(), abs=1e-5)


def test_speed_of_growth_cannot_fake_a_difference_in_synergy(measure):
    speeds = {"fast": 6.0, "slow": 1.5}
    wells = pl.concat(
        measure(after(n, 0.5), DOSES[:5], DOSES[:5]).with_columns(sample=pl.lit(name), day0=0.5**n)
        for name, n in speeds.items()
    )
    plain, corrected = (
        isobole.analyze(wells, method="quick", growth_rate=on, keep_bad=True, jobs=1).matrices
        for on in (False, True)
    )
    assert abs(plain["synergy"].diff()[1]) > 3
    assert abs(corrected["synergy"].diff()[1]) < 1
    assert corrected["bliss"][0] == pytest.approx(corrected["bliss"][1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Nothing says how fast these grow: S000"),
        ({"doubling_time": 24}, "exposure_hours"),
        ({"exposure_hours": 72}, "needs `doubling_time`"),
        ({"doubling_time": "30 s", "exposure_hours": 72}, "not a time above 0"),
        ({"doubling_time": -1, "exposure_hours": 72}, "not a time above 0"),
        ({"doubling_time": {"S00": 24}, "exposure_hours": 72}, "Did you mean S000"),
    ],
)
def test_what_is_missing_is_named(measure, options, message):
    with pytest.raises(isobole.InputError, match=message):
        isobole.growth(measure(after(2), DOSES, [1.0]), **options)


def test_cells_that_did_not_grow_get_no_value(measure):
    wells = measure(after(2), DOSES, [1.0]).with_columns(day0=1.1)
    result = isobole.growth(wells)
    assert result.values["gr"].count() == 0
    assert "hardly grew" in result.metrics["note"][0]
    with pytest.raises(isobole.InputError, match="hardly grew"):
        isobole.analyze(wells, growth_rate=True)
