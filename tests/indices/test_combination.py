"""The combination index and the shifts, against surfaces with closed forms."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import isobole
from isobole import figures

DOSES = 2.0 ** np.arange(-4, 5)


def with_index(index, slope=1.5):
    """A has IC50 1 and B has 3. Every mixture has the combination index `index`."""
    return lambda a, b: 1 / (1 + ((a + b / 3) / np.where(a * b > 0, index, 1)) ** slope)


def on_ray(a, b):
    return a * b == 0 or b == 3 * a


@pytest.mark.parametrize("index", [0.4, 1.0, 1.7])
@pytest.mark.parametrize("design", ["ray", "grid", "unlike steps"])
def test_a_known_index_is_found(measure, indices_of, design, index):
    second = 3 * (2.5 ** np.arange(-4, 5) if design == "unlike steps" else DOSES)
    keep = {"keep": on_ray} if design == "ray" else {}
    found = indices_of(measure(with_index(index), DOSES, second, **keep))
    row = found.matrices.row(0, named=True)
    assert [row["ci50"], row["ci75"], row["ci90"]] == pytest.approx([index] * 3, rel=0.02)
    assert (row["design"] == "constant ratio") == (design == "ray")
    mixtures = found.mixtures.drop_nulls("ci")
    assert (mixtures["ci_lower"].fill_null(0) < index).all()
    assert (mixtures["ci_upper"].fill_null(np.inf) > index).all()
    mixtures = mixtures.filter(pl.col("effect").is_between(10, 90))
    assert mixtures["ci"].to_list() == pytest.approx([index] * len(mixtures), rel=0.01)
    assert mixtures["classical_ci"].to_list() == pytest.approx([index] * len(mixtures))


def test_dose_reductions_and_median_effect_lines(measure, indices_of):
    found = indices_of(measure(with_index(0.5), DOSES, 3 * DOSES, keep=on_ray))
    half = found.combination_index.filter(effect=50).row(0, named=True)
    expected = {"dose1": 0.25, "dose2": 0.75, "alone1": 1, "alone2": 3, "dri_1": 4, "dri_2": 4}
    assert {name: half[name] for name in expected} == pytest.approx(expected, rel=1e-3)
    assert half["classical_ci"] == pytest.approx(0.5)
    lines = found.median_effect.select("m", "dm", "r").to_numpy()
    assert lines == pytest.approx(np.array([[1.5, 1, 1], [1.5, 3, 1], [1.5, 1, 1]]))


def test_each_ratio_is_a_ray_and_the_balanced_one_leads(measure, indices_of):
    wells = measure(
        with_index(0.5), DOSES, 3 * DOSES, keep=lambda a, b: on_ray(a, b) or b == 24 * a
    )
    half = indices_of(wells).combination_index.filter(effect=75)
    assert (half["dose2"] / half["dose1"]).to_list() == pytest.approx([3, 24])


def test_nothing_is_extrapolated(measure, indices_of):
    low = DOSES[:6]  # Alone, each drug reaches 74%.
    found = indices_of(measure(with_index(0.3), low, 3 * low, keep=on_ray))
    row = found.matrices.row(0, named=True)
    assert row["ci50"] == pytest.approx(0.3, rel=0.01)
    assert row["ci90"] is row["ci90_lower"] is None
    assert "90% effect lies above the top dose of A alone and of B alone." in row["ci_note"]
    for table in (found.mixtures, found.combination_index):
        assert (table["ci"].is_null() == table["note"].is_not_null()).all()
        assert table.filter(pl.col("effect") > 80)["classical_ci"].count() == 0


@pytest.mark.parametrize(
    ("keep", "reason"),
    [
        (lambda a, b: a * b > 0, "3 doses of each drug alone"),
        (lambda a, b: (a, b) == (1, 3), "3 doses of each drug alone"),
        (lambda a, b: a * b == 0 or b == 3, "3 mixtures in which both doses rise"),
    ],
)
def test_a_design_that_cannot_give_it_says_why(measure, indices_of, keep, reason):
    row = indices_of(measure(with_index(1), DOSES, 3 * DOSES, keep=keep)).matrices.row(
        0, named=True
    )
    assert row["ci50"] is None
    assert reason in row["ci_note"]


def test_intervals_hold_the_truth(measure, indices_of, coverage):
    wells = measure(with_index(0.6), DOSES, 3 * DOSES, keep=on_ray, noise=0.05, samples=600)
    found = indices_of(wells)
    for table, name, truth in (
        *((found.matrices, f"ci{effect}", 0.6) for effect in (50, 75)),
        (found.combination_index.filter(effect=50), "dri_1", 2 / 0.6),
        (found.mixtures, "ci", 0.6),
    ):
        assert 0.92 <= coverage(table, name, truth) <= 0.98, name


def test_runs_that_disagree_widen_the_interval(measure, indices_of):
    def width(*indices):
        runs = (
            measure(with_index(index), DOSES, 3 * DOSES, keep=on_ray, noise=0.01, seed=n)
            for n, index in enumerate(indices)
        )
        wells = pl.concat(run.with_columns(batch=n) for n, run in enumerate(runs))
        return indices_of(wells).matrices.select("ci50_lower", "ci50_upper").row(0)

    assert width(0.7, 0.7, 0.7)[1] < 0.8
    assert width(0.5, 0.7, 1.0)[1] > 1


def shifted(a, b):
    """B lowers A's IC50 by a factor of 1 + b, and acts on its own too."""
    return 1 / (1 + (a * (1 + b)) ** 2) * (0.5 + 0.5 / (1 + b))


def test_the_shift_of_an_ic50(measure, indices_of, coverage):
    exact = indices_of(measure(shifted, DOSES, [0.5, 2, 100])).ic50_shifts.filter(drug="A")
    assert exact["fold_shift"].to_list() == [*(pytest.approx(f, rel=1e-3) for f in (1.5, 3)), None]
    assert exact["note"][2] == "The IC50 with this dose lies below the lowest dose."
    noisy = indices_of(measure(shifted, DOSES, [0.5, 2], noise=0.04, samples=300)).ic50_shifts
    assert (
        0.92 <= coverage(noisy.filter(drug="A"), "fold_shift", 1 + pl.col("partner_dose")) <= 0.98
    )


def test_units_and_the_order_of_drugs_change_nothing(measure, indices_of):
    wells = measure(with_index(0.5, 3), DOSES[1:-1], 3 * DOSES, noise=0.04, samples=2)
    other = wells.with_columns(drug1=pl.lit("Z"), dose1=pl.col("dose1") * 1000).reverse()
    first, second = (indices_of(table, musyc=True).matrices for table in (wells, other))
    second = second.with_columns(
        musyc_log_alpha12="musyc_log_alpha21", mic_1=pl.col("mic_2") / 1000, mic_2="mic_1"
    )
    same = r"^(ci\d.*|fici(_lower|_upper|_class)?|musyc_beta.*|musyc_log_alpha12|mic_\d)$"
    assert first["fici"].count() == first["ci90"].count() == 2
    assert_frame_equal(first.select(same), second.select(same), rel_tol=1e-5)


@pytest.mark.parametrize(("name", "index"), [("ray_ci_0.5", 0.5), ("ray_ci_1.25", 1.25)])
def test_the_shared_rays(shared_data, name, index):
    result = isobole.analyze(shared_data.parent / "cases/verdicts" / f"{name}.csv", method="scores")
    assert result.matrices["ci50"][0] == pytest.approx(index, rel=0.05)


def test_a_constant_ratio_shows_its_index_first(measure, command, tmp_path):
    wells = measure(with_index(0.5), DOSES, 3 * DOSES, keep=on_ray)
    wells.write_csv(tmp_path / "ray.csv")
    outcome = command("analyze", tmp_path / "ray.csv", "-o", tmp_path, "--method", "scores")
    assert "0.5 (0.49 to 0.51)" in outcome.out
    assert "FIC" not in outcome.out
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert page.index('data-chart="fa_ci"') < page.index('data-chart="measured"')
    assert pl.read_excel(tmp_path / "results.xlsx", sheet_name="Combination index").height == 1
    result = isobole.analyze(wells, method="scores")
    assert set(figures.matrix(result, "fa_ci").data[1].y) == {0.5}
    line, *_, point, _, _ = figures.matrix(result, "ci_isobologram").data
    assert (line.x, line.y, point.x, point.y) == ((1, 0), (0, 3), (0.25,), (0.75,))
