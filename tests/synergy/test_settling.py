"""A large screen gets short chains, and full sampling only where that could change a call."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from isobole import analyze
from isobole.synergy import settling
from isobole.synergy.sampling import SHORT

EFFECTS = (0.25, -0.2, 0.2, *np.linspace(-0.06, 0.06, 97))
OWN = ["sample", "synergy", "synergy_loewe", "rhat", "ess", "dss_1", "vus_syn", "noise_sd"]


@pytest.fixture(scope="module")
def screen(matrix):
    return pl.concat(
        matrix(effect, 0.02, seed=n, doses=(0.5, 1.5, 4.5), sample=f"S{n:03}")
        for n, effect in enumerate(EFFECTS)
    )


@pytest.fixture(scope="module")
def kept(tmp_path_factory):
    return {"checkpoint": tmp_path_factory.mktemp("settling") / "fits", "jobs": 1}


@pytest.fixture(scope="module")
def settled(screen, kept):
    return analyze(screen, **kept)


def test_hits_are_sampled_in_full_and_the_rest_come_close(screen, settled, kept):
    ours, full = settled.matrices, analyze(screen, method="nuts", **kept).matrices
    assert set(full["status"]) == {"ok"}
    assert ours["call"][:3].to_list() == ["synergistic", "antagonistic", "synergistic"]
    assert_frame_equal(ours[:3, OWN], full[:3, OWN])
    is_short = ours["status"] == "approximate"
    assert is_short.mean() > 0.7
    assert set(full["call"].filter(is_short)) <= {"none", "additive"}
    ours, full = (analyze(screen, method=m, run_sd=3, **kept).matrices for m in ("auto", "nuts"))
    for end in ("synergy_lower", "synergy_upper"):
        assert ((ours[end] - full[end]).abs() < 0.5).mean() >= 0.95


def test_no_hit_rests_on_short_chains_whatever_the_rules(screen, settled, kept):
    eager = analyze(screen, reference="bliss", run_sd=0, min_effect=3, **kept)
    assert len(eager.hits) > len(settled.hits) + 10
    assert set(eager.hits["status"]) == {"ok"}


def test_neither_cores_nor_kept_fits_change_the_result(screen, settled):
    again = analyze(screen, jobs=2)
    assert_frame_equal(again.matrices, settled.matrices)
    assert_frame_equal(again.cells, settled.cells)


def test_short_chains_that_fall_short_give_way_to_full_sampling_unless_the_matrix_is_broken(
    screen, kept, monkeypatch
):
    brief = SHORT.efforts[0]._replace(draws=6, stretches=1)  # Too few to pass the checks.
    monkeypatch.setattr(settling, "SHORT", SHORT._replace(efforts=(brief,)))
    noise = pl.Series(np.random.default_rng(0).uniform(0, 1.5, len(screen)))
    wild = pl.when(sample="S050").then(noise).otherwise("viability")
    table = analyze(screen.with_columns(viability=wild), **kept).matrices
    assert table.filter("broken").select("sample", "status", "call").rows() == [
        ("S050", "not converged", None)
    ]
    assert set(table.filter(~pl.col("broken"))["status"]) == {"ok"}


def test_the_few_repeats_that_set_the_variation_between_runs_are_sampled_in_full(
    screen, matrix, kept
):
    again = matrix(noise=0.02, seed=999, doses=(0.5, 1.5, 4.5), sample="S051", block="again")
    table = analyze(pl.concat([screen, again], how="diagonal"), **kept).matrices
    assert table["sample"].is_sorted()
    assert table[50:53, "status"].to_list() == ["approximate", "ok", "approximate"]


def test_a_small_screen_is_sampled_in_full(screen, kept):
    few = screen.filter(pl.col("sample") < "S008")
    assert set(analyze(few, **kept).matrices["status"]) == {"ok"}


def test_a_fit_does_not_depend_on_those_beside_it(screen, matrix):
    """Like matrices share arrays, even where their doses and numbers of wells differ."""
    doses = (0.2, 2.0, 9.0)
    odd = pl.concat(matrix(0.1, seed=n, doses=doses, sample="S002b") for n in (1, 2))
    odd[21, "viability"] = 0.1
    tables = pl.concat([screen.filter(pl.col("sample") < "S005"), odd]), odd
    among, alone = (analyze(table, method="quick", run_sd=0, keep_bad=True) for table in tables)
    assert_frame_equal(among.matrices[3, OWN], alone.matrices[OWN])
    for name in ("cells", "curves", "wells"):
        own = getattr(among, name).filter(matrix=3).drop("matrix")
        assert_frame_equal(own, getattr(alone, name).drop_nulls("matrix").drop("matrix"))
    assert alone.wells["outlier"].sum() == 1
