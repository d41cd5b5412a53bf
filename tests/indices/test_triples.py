"""Three drugs, against surfaces whose interactions are known."""

import numpy as np
import polars as pl
import pytest

import isobole
from isobole.synergy.indices.cells import MatrixCells
from isobole.synergy.indices.triples import triple_excesses
from isobole.wells.matrices import group_matrices

DOSES = [[0.1, 0.3, 1.0]] * 3
MEAN_BLISS = 100 * np.mean(1 / (1 + np.array(DOSES[0]))) ** 3


def surface(pair=1.0, triple=1.0):
    """Independent drugs, but that A with B, and all three, leave these shares of that."""

    def viability(a, b, c):
        boost = np.where(a * b > 0, pair, 1) * np.where(a * b * c > 0, triple, 1)
        return boost / (1 + a) / (1 + b) / (1 + c)

    return viability


def triple_of(wells, **options):
    result = isobole.analyze(wells, method="quick", keep_bad=True, jobs=1, **options)
    return result.matrices.drop_nulls("drug3").row(0, named=True)


@pytest.mark.parametrize(("pair", "triple"), [(0.4, 1), (1, 0.4), (0.6, 0.6)])
def test_what_the_pairs_do_not_explain(measure, pair, triple):
    row = triple_of(measure(surface(pair, triple), *DOSES))
    assert row["synergy"] == pytest.approx(MEAN_BLISS * (1 - pair * triple), abs=0.5)
    assert row["emergent"] == pytest.approx(MEAN_BLISS * pair * (1 - triple), abs=0.5)
    assert (row["emergent_lower"] > 0) == (triple == 0.4)
    assert (row["call"], row["evidence"], row["status"]) == ("synergistic", "unconfirmed", "ok")


def test_one_steep_drug_under_three_names_is_additive(measure):
    wells = measure(lambda a, b, c: 1 / (1 + (a + b + c) ** 4), *[[0.2, 0.4, 0.6, 1.5, 3]] * 3)
    low = wells.filter(
        (pl.max_horizontal("^dose.$") < 1) | (pl.sum_horizontal(pl.col("^dose.$") > 0) == 1)
    )
    row = triple_of(low)
    assert row["synergy_lower"] > 10
    assert (row["synergy_loewe"], row["call"]) == (pytest.approx(0, abs=0.5), "additive")
    assert triple_of(low, reference="bliss")["call"] == "synergistic"


def test_repeats_confirm_and_the_command_shows_it(measure, command, tmp_path):
    runs = (measure(surface(1, 0.4), *DOSES, noise=0.02, seed=n) for n in range(2))
    pl.concat(run.with_columns(batch=n) for n, run in enumerate(runs)).write_csv(tmp_path / "a.csv")
    outcome = command("analyze", tmp_path / "a.csv", "-o", tmp_path, "--method", "quick")
    assert "their pairs do not explain" in outcome.out, outcome.err
    assert pl.read_csv(tmp_path / "hits.csv").select("drug3", "evidence").row(0) == (
        "C",
        "confirmed",
    )


def test_missing_pairs_or_single_agents_give_the_reason(measure):
    wells = measure(surface(), *DOSES, keep=lambda *doses: np.count_nonzero(doses) != 2)
    row = triple_of(wells)
    assert (row["call"], row["emergent"]) == ("none", None)
    assert "three pairs were not all measured" in row["note"]
    beyond = pl.when(pl.min_horizontal("^dose.$") > 0).then(pl.col("dose1") * 100)
    row = triple_of(wells.with_columns(dose1=beyond.otherwise("dose1")))
    assert row["synergy"] is row["call"] is None
    assert "within the doses measured alone" in row["note"]


def test_intervals_hold_the_truth_in_any_order_and_unit(measure):
    def excesses(wells):
        grouped = group_matrices(isobole.read_wells(wells))
        return triple_excesses(MatrixCells(grouped), grouped.matrices.drop_nulls("drug3"))

    doses = np.array([0.1, 0.3, 1, 3])
    bliss = 100 * np.mean(1 / (1 + doses)) ** 3
    wells = measure(surface(0.7, 0.8), *[doses] * 3, noise=0.03, samples=400)
    table = excesses(wells)
    for name, truth in (("bliss", 0.44 * bliss), ("emergent", 0.14 * bliss)):
        assert 0.92 <= ((table[name] - truth).abs() < table[f"{name}_reach"]).mean() <= 0.98
    other = excesses(wells.with_columns(drug1=pl.lit("Z"), dose1=1000 * pl.col("dose1")))
    for name in ("bliss", "loewe", "emergent", "emergent_reach"):
        assert other[name].to_list() == pytest.approx(table[name].to_list(), abs=1e-3)
