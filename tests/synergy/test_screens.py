"""What only a whole screen shows: errors that matrices share, and the spread of ordinary ones."""

from itertools import combinations

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from isobole import analyze
from isobole.synergy import screen
from isobole.synergy.indices import tables as indices
from isobole.wells import frames

COMBINED = pl.col("dose1") * pl.col("dose2") > 0
VALUE = pl.col("viability")
DOSES = (0.5, 1.5, 4.5)
DRUGS = "ABCDEFGHIJKLM"


def analysed(table, **options):
    return analyze(table, method="quick", jobs=1, **options)


def pairs_of(table):
    return {"".join(pair) for pair in table.select("drug1", "drug2").rows()}


@pytest.fixture
def all_pairs(matrix, curve):
    """Every pair of drugs, whose single agents are measured once for all."""

    def make(hits=(), wrong=0.0, seed=0):
        tables = [
            matrix(
                0.25 * (a + b in hits),
                seed=1000 * seed + n,
                drugs=(a, b),
                doses=DOSES,
                surface=lambda a, b: curve(a, 0.5) * curve(b, 0.5),
                block=f"{seed} {n}",
            ).filter(COMBINED)
            for n, (a, b) in enumerate(combinations(DRUGS, 2))
        ]
        noise = np.random.default_rng(seed).normal(0, 0.02, (len(DRUGS), len(DOSES)))
        for drug, errors in zip(DRUGS, noise, strict=True):
            alone = curve(np.array(DOSES), 0.5) + errors + wrong * (drug == "C")
            tables.append(
                pl.DataFrame({"sample": "S", "drug1": drug, "dose1": DOSES, "viability": alone})
            )
        return pl.concat(tables, how="diagonal").with_columns(pl.col("dose2").fill_null(0))

    return make


def test_a_wrong_single_agent_makes_no_hits_and_is_named(all_pairs):
    result = analysed(all_pairs(hits=["AB", "CD"], wrong=0.25))
    assert pairs_of(result.hits) == {"AB", "CD"}
    assert set(result.suspects["name"]) == {"C"}
    misled = result.matrices.filter(suspect="C alone").filter(pl.col("drug2") != "D")
    assert (len(misled), misled["synergy"].mean() > 10) == (11, True)
    assert (misled["synergy_lower"] < 0).sum() >= 10


def test_shared_errors_are_the_same_when_samples_are_taken_a_few_at_a_time(
    all_pairs, monkeypatch, tmp_path
):
    few = pl.all_horizontal(pl.col("drug1", "drug2").fill_null("A") < "H")
    table = pl.concat(
        all_pairs(wrong=wrong, seed=n).filter(few).with_columns(sample=pl.lit(f"S{n}"))
        for n, wrong in enumerate((0.0, 0.3))
    )
    together = analysed(table, checkpoint=tmp_path / "fits")
    monkeypatch.setattr("isobole.synergy.shared_errors._CELLS_A_PIECE", 10)
    apart = analysed(table, checkpoint=tmp_path / "fits")
    assert set(together.suspects["sample"]) == {"S1"}
    assert_frame_equal(apart.suspects, together.suspects)
    assert_frame_equal(apart.matrices, together.matrices)


def test_a_drug_that_helps_a_third_of_its_partners_keeps_its_calls(all_pairs):
    hits = {"AB", "AC", "AD", "AE"}
    result = analysed(all_pairs(hits))
    assert (pairs_of(result.hits), len(result.suspects)) == (hits, 0)


def test_a_small_screen_of_promising_pairs_keeps_its_calls_if_single_agents_have_replicates(
    all_pairs,
):
    hits, few = {"AB", "AC", "AD", "AE", "AF", "BC", "BD", "BE", "BF"}, list(DRUGS[:7])
    singles = (all_pairs(seed=n).filter(~COMBINED) for n in range(1, 6))
    wells = pl.concat([all_pairs(hits), *singles])
    offsets = dict(zip(few, [0.0, 0.0, 0.07, -0.07, 0.05, -0.05, 0.06], strict=True))
    offset = pl.col("drug1").replace_strict(offsets, default=0.0, return_dtype=pl.Float64)
    wells = wells.with_columns(VALUE + offset * ~COMBINED)  # As between plates.
    wells = wells.filter(pl.col("drug1").is_in(few), pl.col("drug2").is_in(few).fill_null(True))
    assert pairs_of(analysed(wells).hits) == hits


def test_what_independent_runs_repeat_is_no_error_of_a_single_agent(all_pairs):
    hits = {"A" + partner for partner in DRUGS[1:]}
    tables = (all_pairs(hits, seed=n).with_columns(batch=pl.lit(str(n))) for n in range(2))
    with_a = (pl.col("drug1") == "A") | pl.col("drug2").is_null()
    assert pairs_of(analysed(pl.concat(tables).filter(with_a)).hits) == hits


@pytest.mark.parametrize("label", ["plate", "batch"])
def test_a_shifted_plate_or_batch_makes_no_hits_and_is_named(matrix, label):
    tables = [
        matrix(
            0.18 * (n % 4 == 2) + 0.25 * (n == 5),
            seed=n,
            doses=DOSES,
            drugs=(f"A{n}", f"B{n}"),
            **{label: f"P{n % 4}"},
        )
        for n in range(44)
    ]
    result = analysed(pl.concat(tables))
    assert result.hits["drug1"].to_list() == ["A5"]
    assert result.suspects.select("kind", "name").rows() == [(label, "P2")]
    assert result.suspects["shift"][0] == pytest.approx(18, abs=4)


@pytest.mark.parametrize("sd", [0, 9])
def test_ordinary_matrices_give_the_variation_between_runs(matrix, curve, sd):
    offsets, truth = np.random.default_rng(0).normal(0, sd, 150), 30.0 * (np.arange(150) < 15)
    tables = [
        matrix(
            effect / 100,
            seed=n,
            doses=DOSES,
            sample=f"S{n:03}",
            surface=lambda a, b: curve(a, 0.6) * curve(b, 0.6),
        )
        for n, effect in enumerate(offsets + truth)
    ]
    result = analysed(pl.concat(tables), reference="bliss", keep_bad=True)
    assert "spread" in result.run_variation.source
    assert result.run_variation.sd == pytest.approx(sd, abs=2)
    found = result.matrices
    assert (found["synergy_lower"][15:] * found["synergy_upper"][15:] > 0).mean() < 0.1
    assert found["call"][15:].is_in(["synergistic", "antagonistic", "mixed"]).sum() <= 2


def test_a_screen_of_hits_is_not_taken_for_noise(matrix):
    effects = np.linspace(0.15, 0.25, 60)
    table = pl.concat(matrix(e, seed=n, doses=DOSES, sample=f"S{n}") for n, e in enumerate(effects))
    result = analysed(table, reference="bliss")
    assert (result.run_variation.source, len(result.hits) >= 57) == ("assumed", True)


def test_checkpoint_inhibitors_keep_their_calls(shared_data):
    wells = pl.read_parquet(shared_data / "screens/oneil.parquet")
    found = analysed(wells.filter(pl.col("sample").is_in(["CAOV3", "OVCAR3"]))).matrices
    checkpoint = ["MK-8776", "AZD1775"]
    drugs = [
        *checkpoint,
        "Gemcitabine",
        "Topotecan",
        "SN-38",
        "Mitomycine",
        "Doxorubicin",
        "Etoposide",
    ]
    names = pl.col("drug1", "drug2")
    calls = found.filter(
        pl.all_horizontal(names.is_in(drugs)),
        pl.any_horizontal(names.is_in(checkpoint)),
        sample="OVCAR3",
    )["call"]
    assert (len(calls), (calls == "synergistic").sum() >= 9, "none" in calls) == (13, True, False)


def test_yales_shams_are_seldom_called(shared_data):
    wells = pl.read_parquet(shared_data / "screens/yale_pdac.parquet").filter(sample="SU-86-86")
    twin = pl.when(pl.col("drug1") == pl.col("drug2")).then(pl.col("drug2") + " twin")
    alone = wells.filter(pl.col("drug2").is_null()).with_columns(pl.col("drug1") + " twin")
    found = analysed(pl.concat([wells.with_columns(drug2=pl.coalesce(twin, "drug2")), alone]))
    assert found.matrices["drug2"].str.ends_with(" twin").sum() >= 35
    assert found.hits["drug2"].str.ends_with(" twin").sum() <= 2


def test_a_local_synergy_is_found_in_decrease(shared_data):
    hits = analysed(shared_data / "screens/decrease.parquet").hits.filter(call="synergistic")
    found = hits.filter(sample="DU4475", drug1="Dactolisib", drug2="Everolimus")
    assert found["peak_synergy_lower"].item() < 55 < found["peak_synergy_upper"].item()


def test_a_large_screens_blocks_and_chunks_change_no_table(all_pairs, monkeypatch, tmp_path):
    table, options = all_pairs(hits=["AB"], wrong=0.2), {"checkpoint": tmp_path / "fits"}
    table = table.filter(COMBINED | (pl.col("drug1") != "B"))  # A block has no fitted matrix.
    whole = analysed(table, **options)
    monkeypatch.setattr(frames, "_MATRICES_A_BLOCK", 5)
    monkeypatch.setattr(screen, "_MATRICES_A_CHUNK", 10)
    monkeypatch.setattr(indices, "_MATRICES_A_TASK", 30)
    in_parts = analysed(table, **options)
    for name in ("matrices", "runs", "cells", "curves"):
        assert_frame_equal(getattr(in_parts, name), getattr(whole, name))
    for name, expected in whole.indices.details().items():
        assert_frame_equal(in_parts.indices.details()[name], expected)
