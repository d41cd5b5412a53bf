import numpy as np
import polars as pl
import pytest

from isobole.api.analyze import analyze

COMBINED = pl.col("dose1") * pl.col("dose2") > 0


def analysed(tables, **options):
    options = {"reference": "bliss", "keep_bad": True, "jobs": 1} | options
    return analyze(pl.concat(tables), **options)


def only(*tables, **options):
    return analysed(tables, **options).matrices.row(0, named=True)


@pytest.mark.parametrize(
    ("effect", "call"), [(0.2, "synergistic"), (-0.2, "antagonistic"), (0.06, "none")]
)
def test_a_lone_run_needs_more_than_an_offset_could_give(matrix, effect, call):
    found = only(matrix(effect, doses=(1.0, 2.0, 4.0, 8.0)))
    assert found["synergy"] == pytest.approx(100 * effect, abs=4)
    assert found["synergy_sd"] == pytest.approx(np.hypot(5, found["synergy_well_sd"]))
    assert (found["call"], found["evidence"]) == (call, None if call == "none" else "unconfirmed")


def test_a_call_needs_the_least_effect(matrix):
    table = matrix(0.04, noise=0.005)
    found = only(table, run_sd=0)
    assert (found["synergy_lower"] > 0, found["call"]) == (True, "none")
    assert only(table, run_sd=0, min_effect=2)["call"] == "synergistic"


def test_synergy_and_antagonism_that_cancel_are_mixed(matrix, curve):
    def surface(a, b):
        swing = np.tanh(np.log(a + 1e-9) * 2) * (a * b > 0)
        return curve(a, 0.7, 1, 0.05) * curve(b, 0.7, 1, 0.05) - 0.3 * swing

    first, second = (matrix(noise=0.02, surface=surface, seed=n, block=str(n)) for n in (1, 2))
    assert only(first)["call"] == "mixed"
    assert only(first, second)["evidence"] == "confirmed"
    assert only(first, matrix(block="2"), run_sd=1)["evidence"] == "unconfirmed"


def test_repeats_confirm_a_hit_only_if_they_show_it(matrix):
    agreeing = only(matrix(0.2, block="1"), matrix(0.18, seed=1, block="2"))
    assert (agreeing["runs"], agreeing["evidence"]) == (2, "confirmed")
    differing = only(matrix(0.22, block="1"), matrix(0, seed=1, block="2"), run_sd=2)
    assert differing["evidence"] == "unconfirmed"


@pytest.mark.parametrize("likely", [0.0, 1.5])
@pytest.mark.parametrize("well", [5, 21, 30, 35])
def test_one_wild_well_is_flagged_and_makes_no_hit(matrix, well, likely):
    table = matrix()
    table[well, "viability"] = 2 * likely - 0.3
    result = analysed([table], run_sd=0)
    assert result.matrices["call"][0] == "none"
    assert result.wells["outlier"].arg_true().to_list() == [well]


@pytest.mark.parametrize(
    "raised", [COMBINED, pl.lit(True), (pl.col("dose1") > 0) ^ (pl.col("dose2") > 0)]
)
def test_viability_above_one_makes_no_hit(matrix, raised):
    table = matrix(surface=lambda a, b: np.ones(len(a)))
    found = only(table.with_columns(pl.col("viability") + 0.4 * raised), reference="consensus")
    assert found["call"] not in ("synergistic", "mixed")


def test_sham_gets_scores_but_no_call(matrix):
    found = only(matrix(0.2, drugs=("A", "A"), doses=(0.1, 0.3, 1.0, 3.0)))
    assert (found["synergy_lower"] > 0, found["bliss"] > 10, found["call"]) == (True, True, None)
    assert "itself" in found["note"]


def test_a_drug_that_synergises_with_everything_is_flagged(matrix):
    pairs = [(a, b) for a in "ABCDEF" for b in "ABCDEF" if a < b]
    tables = [matrix(0.15 * ("C" in pair), seed=n, drugs=pair) for n, pair in enumerate(pairs)]
    found = analysed(tables, method="quick").matrices
    assert found["promiscuous"].to_list() == ["C" if "C" in pair else None for pair in pairs]


@pytest.mark.parametrize("sd", [2, 9])
def test_repeats_give_the_variation_between_runs_and_honest_intervals(matrix, sd):
    offsets = np.random.default_rng(0).normal(0, sd / 100, (60, 2))
    tables = [
        matrix(offset, seed=2 * n + run, doses=(0.5, 1.5, 4.5), sample=f"S{n}", block=str(run))
        for (n, run), offset in np.ndenumerate(offsets)
    ]
    result = analysed(tables, method="quick")
    true_sd = 100 * np.sqrt(offsets.var(axis=1, ddof=1).mean())
    assert result.run_variation.sd == pytest.approx(true_sd, rel=0.2, abs=1)
    found = result.matrices
    assert ((found["synergy_lower"] > 0) | (found["synergy_upper"] < 0)).sum() <= 7
    assert len(result.hits) <= 1


def test_borrowed_single_agents_that_vary_between_plates_widen_the_interval(matrix):
    def run_sd(shift):
        edges = [
            matrix(seed=n, drugs=("A", partner), block=f"edge{n}")
            .filter(~COMBINED)
            .with_columns(pl.col("viability") - shift * n * (pl.col("dose1") > 0))
            for n in range(4)
            for partner in "BC"
        ]
        inside = [matrix(drugs=("A", b), block="inside").filter(COMBINED) for b in "BC"]
        return only(*edges, *inside, method="quick")["run_sd"]

    assert run_sd(0) == 5
    assert run_sd(0.15) > 7
