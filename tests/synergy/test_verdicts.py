"""Experiments whose truth is known, as labs would hand them in."""

import numpy as np
import polars as pl
import pytest

from isobole import InputError, analyze, open_screen

COMBINED = pl.col("dose1") * pl.col("dose2") > 0
VALUE = pl.col("viability")
NO_HIT = ("none", "additive")
TWO_FOLD = (0.125, 0.25, 0.5, 1.0, 2.0)


@pytest.fixture
def runs(matrix):
    def make(count=3, **options):
        options = {"noise": 0.02} | options
        return pl.concat(matrix(seed=n, block=str(n), **options) for n in range(count))

    return make


def only(source, **options):
    return analyze(source, jobs=1, **options).matrices.row(0, named=True)


@pytest.mark.parametrize("level", [0.6, 0.8, 1.2, 1.6])
@pytest.mark.parametrize("effect", [0, 0.15])
def test_the_untreated_level_is_fitted(runs, level, effect):
    table = runs(effect=effect).with_columns(VALUE * level)
    result = analyze(table, scale="fraction-viability", reference="bliss", jobs=1)
    found = result.matrices.row(0, named=True)
    assert found["untreated"] == pytest.approx(level, abs=0.03)
    assert [found["synergy"], found["bliss"]] == pytest.approx([100 * effect] * 2, abs=2.5)
    assert found["call"] == ("synergistic" if effect else "none")
    assert (result.cells["fitted"] - result.cells["measured"]).abs().max() < 0.06 * level


@pytest.mark.parametrize(("factor", "calls"), [(1, NO_HIT), (0.6, ["synergistic"])])
def test_a_drug_may_raise_the_signal(runs, curve, factor, calls):
    def surface(a, b):
        return curve(a, 1.25, 1, 0.2) * curve(b, 0.2) * np.where(a * b > 0, factor, 1)

    found = only(runs(surface=surface))
    assert found["bottom_1"] == pytest.approx(1.25, abs=0.06)
    assert (found["call"] in calls, found["reference"]) == (True, "Bliss and HSA")
    assert "Loewe is undefined" in found["note"]


@pytest.mark.parametrize("effect", [0, 0.15])
@pytest.mark.parametrize("header", ["% dead", "annexin V+"])
def test_a_share_of_dead_cells_is_read_with_its_background(runs, effect, header):
    dead = runs(effect=effect).with_columns(100 * (1 - 0.8 * VALUE))
    dead = dead.rename({"literal": header}).drop("viability")
    found = only(dead, columns={"response": header}, scale="percent-viability", rising=True)
    assert found["synergy"] == pytest.approx(100 * effect, abs=2.5)
    assert found["call"] in (["synergistic"] if effect else NO_HIT)
    assert found["qc_class"] == "Good"


def _induction(dose, most):
    return (most - 1) * dose / (dose + 1.5)


@pytest.mark.parametrize(
    ("fold", "calls"),
    [
        (lambda a, b: 1 + _induction(a + b, 6), ["none"]),
        (
            lambda a, b: 1 + _induction(a + b, 2) + 9 * _induction(a, 2) * _induction(b, 2),
            ["synergistic"],
        ),
        (lambda a, b: 1 + _induction(a, 8) / (1 + 3 * b) + _induction(b, 1.4), ["antagonistic"]),
    ],
)
def test_a_fold_change_is_tested_against_loewe(runs, fold, calls):
    result = analyze(runs(surface=fold, noise=0.04), scale="fraction-viability", jobs=1)
    found = result.matrices.row(0, named=True)
    assert (found["call"] in calls, found["reference"], found["bliss"]) == (True, "Loewe", None)
    assert (found["qc_class"] != "Bad", "Bliss is undefined" in found["note"]) == (True, True)
    assert "no-bliss" in [notice.kind for notice in result.notices]


@pytest.mark.parametrize(
    ("slope", "by_bliss", "verdict"),
    [
        (4, "synergistic", "beyond Bliss, not beyond Loewe"),
        (0.5, "antagonistic", "short of Bliss, not short of Loewe"),
    ],
)
def test_a_drug_under_two_names_is_additive(runs, curve, slope, by_bliss, verdict):
    table = runs(doses=TWO_FOLD, surface=lambda a, b: curve(a + b, 0, slope, 1))
    found = only(table)
    assert (found["call"], found["verdict"]) == ("additive", verdict)
    others = {name: only(table, reference=name)["call"] for name in ("bliss", "loewe")}
    assert others == {"bliss": by_bliss, "loewe": "none"}


@pytest.mark.parametrize(("index", "call"), [(1.25, "additive"), (0.4, "synergistic")])
def test_a_constant_ratio_follows_its_combination_index(runs, curve, index, call):
    def surface(a, b):
        return curve((a + b) / np.where(a * b > 0, index, 1), 0, 4, 1)

    table = runs(doses=(0.4, 0.55, 0.7, 0.85, 1.0), surface=surface)
    assert only(table.filter(~COMBINED | (pl.col("dose1") == pl.col("dose2"))))["call"] == call


@pytest.mark.parametrize(("count", "evidence"), [(1, "unconfirmed"), (3, "confirmed")])
def test_a_window_of_synergy_is_a_hit_though_the_mean_is_small(runs, curve, count, evidence):
    def surface(a, b):
        window = np.isin(a, (0.1, 0.3)) & np.isin(b, (0.3, 1.0))
        return curve(a, 0) * curve(b, 0) - 0.4 * window

    found = only(runs(count, doses=(0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0), surface=surface))
    assert (found["synergy"] < 5, found["call"], found["evidence"]) == (
        True,
        "synergistic",
        evidence,
    )
    assert found["verdict"].endswith("at some doses")
    assert 0 < found["peak_synergy_lower"] < 40 < found["peak_synergy_upper"]
    assert (found["peak_dose1"] in (0.1, 0.3), found["peak_dose2"] in (0.3, 1.0)) == (True, True)


def test_hsa_asks_only_for_more_than_the_stronger_drug(runs):
    assert [only(runs(), reference=name)["call"] for name in ("hsa", "bliss")] == [
        "synergistic",
        "none",
    ]


def test_a_call_that_only_the_size_of_the_screen_prevents_is_borderline(matrix):
    hit = matrix(0.125, noise=0.01, sample="hit")
    assert only(hit)["call"] == "synergistic"
    others = (matrix(noise=0.01, seed=n, sample=f"plain {n}") for n in range(1, 16))
    result = analyze(pl.concat([hit, *others]), method="quick", jobs=1)
    assert (result.matrices["call"][0], len(result.hits)) == ("borderline", 0)


@pytest.mark.parametrize("seed", range(2))
def test_a_clear_result_does_not_hang_on_the_chains(matrix, curve, seed):
    def surface(a, b):
        return curve(a, 0.4) * curve(b, 0.5) * np.where(a * b > 0, 0.65, 1)

    assert only(matrix(noise=0, surface=surface), seed=seed)["call"] == "synergistic"


@pytest.mark.parametrize("digits", [2, 3, 12])
@pytest.mark.parametrize("block", ["1", "2"])
def test_a_copy_is_not_a_second_run(matrix, digits, block):
    original = matrix(0.2, block="1")
    table = pl.concat([original, original.with_columns(VALUE.round(digits), block=pl.lit(block))])
    screen = open_screen(table)
    found = only(screen)
    assert (found["runs"], found["wells"], found["evidence"]) == (1, 25, "unconfirmed")
    assert found["synergy_sd"] == pytest.approx(only(original)["synergy_sd"], abs=0.1)
    assert len(screen.usable) == len(original)
    assert "copied-repeats" in [notice.kind for notice in screen.notices]


def test_precise_repeats_in_whole_percent_are_no_copies(runs):
    table = runs(effect=0.2, noise=0.008).with_columns(VALUE.round(2))
    assert len(open_screen(table).usable) == len(table)


@pytest.mark.parametrize("options", [{"reference": "zip"}, {"method": "scores", "fdr": 0.1}])
def test_options_that_cannot_be_followed_are_refused(matrix, options):
    with pytest.raises(InputError):
        analyze(matrix(), **options)


APOPTOSIS = {"columns": {"response": "% apoptosis"}}
RISING = {"scale": "percent-viability", "rising": True}


@pytest.mark.parametrize(
    ("name", "options", "calls"),
    [
        *(
            (name, {}, NO_HIT)
            for name in ("stimulant.csv", "baseline_low.csv", "baseline_high.csv")
        ),
        ("apoptosis_background.csv", APOPTOSIS, NO_HIT),
        ("apoptosis_synergy.csv", APOPTOSIS | RISING, ["synergistic"]),
        ("caspase_synergy.csv", {}, ["synergistic"]),
        ("caspase_blocked.csv", {}, ["antagonistic"]),
        *((f"sham_{kind}.csv", {}, ["additive"]) for kind in ("steep", "shallow")),
        *((name, {}, ["additive"]) for name in ("additive_below_mic.csv", "ray_ci_1.25.csv")),
        ("local_synergy.csv", {}, ["synergistic"]),
        ("clear-hit-not-converged/matrix.csv", {}, ["synergistic"]),
    ],
)
def test_cases(shared_data, name, options, calls):
    assert only(shared_data.parent / "cases/verdicts" / name, **options)["call"] in calls


@pytest.mark.parametrize("name", ["rounded_copy.xlsx", "copied-matrix-confirms/twice.csv"])
def test_copied_cases(shared_data, name):
    found = only(shared_data.parent / "cases/verdicts" / name)
    assert (found["runs"], found["evidence"]) == (1, "unconfirmed")
