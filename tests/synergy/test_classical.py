import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from isobole.synergy.classical import SCORES, classical_scores
from isobole.wells.matrices import group_matrices
from isobole.wells.table import as_wells


def scores(table):
    return classical_scores(group_matrices(as_wells(table)))


def only(table):
    return scores(table).matrices.row(0, named=True)


def test_bliss_and_hsa_match_synergyfinder_well_by_well(shared_data):
    folder = shared_data / "reference"
    given = pl.read_csv(folder / "mathews_input.csv", infer_schema_length=None)
    given = given.rename({"conc_r": "conc1", "conc_c": "conc2"})
    stored = pl.read_csv(
        folder / "mathews_synergyfinder_3.15.0_scores.csv", infer_schema_length=None
    )
    given = given.join(stored, ["block_id", "conc1", "conc2"])
    wells = given.select(
        sample=pl.lit("TMD8"),
        drug1="drug_row",
        dose1="conc1",
        drug2="drug_col",
        dose2="conc2",
        viability=pl.col("response") / 100,
    )
    found = scores(wells)
    assert len(found.wells) == 50
    for ours, theirs in (("bliss", "Bliss_synergy"), ("hsa", "HSA_synergy")):
        np.testing.assert_allclose(found.wells[ours], given[theirs][found.wells["row"]], atol=1e-6)
    np.testing.assert_allclose(found.matrices["bliss"], [-13.07270, 10.85647], atol=1e-5)
    assert found.matrices["ic50_2_range"][1] == "below the lowest dose"


def test_bliss_and_hsa_use_the_measured_single_agents_unclipped(matrix):
    table = matrix(0.1, noise=0.2)
    grid, found = table["viability"].to_numpy().reshape(6, 6), scores(table).wells.sort("row")
    for name, join in (("bliss", np.multiply), ("hsa", np.minimum)):
        expected = join.outer(grid[1:, 0], grid[0, 1:]) - grid[1:, 1:]
        np.testing.assert_allclose(found[name], 100 * expected.ravel(), atol=1e-9)


@pytest.mark.parametrize(("slope", "bliss"), [(0.5, -11.676), (1, -3.623), (3, 3.390)])
def test_exact_sham_has_loewe_zero(matrix, curve, slope, bliss):
    found = only(matrix(noise=0, surface=lambda a, b: curve(a + b, 0, slope, 1)))
    assert found["loewe"] == pytest.approx(0, abs=1e-5)
    assert found["bliss"] == pytest.approx(bliss, abs=1e-3)


def test_independent_drugs_have_closed_forms(matrix, curve):
    found = only(matrix(noise=0, surface=lambda a, b: curve(a, 0, 1, 1) * curve(b, 0.2, 2, 1)))
    assert [found["bliss"], found["zip"]] == pytest.approx([0, 0], abs=1e-4)
    assert [found["ri_1"], found["ri_2"], found["ic50_1"]] == pytest.approx([50, 40, 1], rel=1e-4)
    assert found["ic50_2"] == pytest.approx((5 / 3) ** 0.5, rel=1e-4)
    assert found["css"] == pytest.approx(100 * (1 - 0.5 * 0.6), rel=1e-4)


def test_gamma_is_the_factor_on_the_stronger_drug(matrix, curve):
    def surface(a, b):
        return np.minimum(curve(a), curve(b)) * np.where(a * b > 0, 0.7, 1)

    assert only(matrix(noise=0, surface=surface))["gamma"] == pytest.approx(0.7)


def test_beyond_the_weaker_drugs_reach_loewe_is_the_stronger_alone(matrix, curve):
    def surface(a, b):
        return np.minimum(curve(a, 0, 1, 0.1), curve(b, 0.7))

    assert only(matrix(noise=0, surface=surface))["loewe"] == pytest.approx(0, abs=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_units_drug_order_and_row_order_change_nothing(matrix, seed):
    table = matrix(0.1, noise=0.08, seed=seed)
    other = table.with_columns(drug1=pl.lit("Z"), dose1=pl.col("dose1") * 1000)
    other = other.sample(fraction=1, shuffle=True, seed=1)
    assert_frame_equal(*(scores(t).matrices.select(SCORES) for t in (table, other)), abs_tol=1e-6)


def test_three_drugs(curve):
    doses = np.array(np.meshgrid(*[[0, 1.0, 4.0]] * 3)).reshape(3, -1)
    values = curve(doses).prod(axis=0) - 0.1 * doses.all(axis=0)
    columns = {f"dose{n}": dose for n, dose in enumerate(doses, 1)}
    table = pl.DataFrame(
        {"sample": "S", "drug1": "A", "drug2": "B", "drug3": "C", "viability": values} | columns
    )
    found = scores(table).matrices
    assert found["bliss"].to_list() == pytest.approx([0, 10, 0, 0])
    triple = doses.all(axis=0)
    assert found["hsa"][1] == pytest.approx(
        100 * (curve(doses).min(axis=0) - values)[triple].mean()
    )
    assert "for two drugs" in found["score_note"][1]


def test_single_agents_at_other_doses_are_read_off_their_curves(matrix):
    edges = matrix(noise=0, doses=(0.05, 0.2, 0.8, 3.2, 12.8)).filter(
        pl.col("dose1") * pl.col("dose2") == 0
    )
    inside = matrix(0.1, noise=0).filter(pl.col("dose1") * pl.col("dose2") > 0)
    assert only(pl.concat([edges, inside]))["bliss"] == pytest.approx(10, abs=1e-3)


def test_undefined_scores_get_reasons(matrix, curve):
    lacking = only(matrix().filter(pl.col("dose1") > 0))
    assert all(lacking[score] is None for score in SCORES)
    assert lacking["score_note"] == "B has no single-agent wells in this sample."

    narrow = only(matrix().filter(pl.col("dose2").is_in([0.0, 1.0])))
    assert (narrow["bliss"] is not None, narrow["loewe"]) == (True, None)
    assert "B has fewer than 3 doses" in narrow["score_note"]

    rising = only(matrix(surface=lambda a, b: (2 - curve(a)) * curve(b)))
    assert (rising["loewe"], rising["ic50_1"]) == (None, None)
    assert rising["ic50_1_range"] == "above the top dose"
    assert "A raises the signal" in rising["score_note"]

    diagonal = only(
        matrix().filter(
            (pl.col("dose1") == pl.col("dose2")) | (pl.col("dose1") * pl.col("dose2") == 0)
        )
    )
    assert diagonal["zip"] is None
    assert "row or column" in diagonal["score_note"]
