"""Every verb that fits or ranks uses the same wells: a screen less its real faults."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import isobole

QUICK = isobole.DoseAware(chains=2, draws=10, most_work=0)
LAB = isobole.SimulatedLab(drugs=5, samples=2, controls=0, doses=4, synergies=1, seed=1)
IS_BROKEN = (
    (pl.col("sample") == "Tumour-1")
    & (pl.col("drug1") == "Drug-01")
    & pl.col("drug2").eq_missing("Drug-02")
)
HAS_FAILED = pl.col("plate") == "failed"


@pytest.fixture(scope="module")
def spoilt():
    wells, rng = LAB.measure(LAB.conditions()), np.random.default_rng(0)
    last = (pl.col("drug1") == "Drug-04") & pl.col("drug2").eq_missing("Drug-05")
    wells = wells.with_columns(
        viability=pl.when(IS_BROKEN)
        .then(pl.Series(rng.uniform(0, 1.2, len(wells))))
        .when(last)
        .then(0.05)
        .otherwise("viability"),
        plate=pl.when(last).then(pl.lit("failed")).otherwise(pl.lit("sound")),
    )
    controls = pl.DataFrame(
        {"sample": "Tumour-1", "dose1": 0.0, "dose2": 0.0, "plate": "failed"}
        | {"viability": [0.15, 0.2, 0.17]}
    )
    return pl.concat([wells, controls], how="diagonal_relaxed")


VERBS = {
    "predict": lambda source: isobole.predict(source, at=LAB.conditions(), model=QUICK),
    "hits": lambda source: isobole.hits(source, by="synergy", model=QUICK),
    "recommend": lambda source: isobole.recommend(source, model=QUICK, wells_per_plate=4),
    "similarity": lambda source: isobole.similarity(source, model=QUICK).drugs,
    "validate": lambda source: isobole.validate(source, model="bliss", folds=2).predictions,
    "simulate": lambda source: isobole.simulate(source, model="bliss", rounds=1).curve,
    "summarise": isobole.summarise,
    "follow_up": lambda source: isobole.follow_up(source).summary,
}


@pytest.mark.parametrize("verb", VERBS)
def test_every_verb_learns_from_the_screen_less_its_faults(verb, spoilt, tmp_path):
    expected = VERBS[verb](spoilt.filter(~IS_BROKEN, ~HAS_FAILED))
    spoilt.write_parquet(tmp_path / "wells.parquet")
    for source in (spoilt, tmp_path / "wells.parquet"):
        assert_frame_equal(VERBS[verb](source), expected)


def test_a_broken_matrix_is_scored_but_not_called_and_changes_no_other(spoilt):
    with_faults = isobole.analyze(spoilt, method="quick", run_sd=5)
    without = isobole.analyze(spoilt.filter(~IS_BROKEN, ~HAS_FAILED), method="quick", run_sd=5)
    assert with_faults.matrices.filter("broken")["bliss"].count() == 1
    assert with_faults.hits.filter("broken").is_empty()
    shown = ("sample", "drug1", "drug2", "synergy", "synergy_lower", "q_value", "call")
    assert_frame_equal(
        with_faults.matrices.filter(broken=False).select(shown), without.matrices.select(shown)
    )
    kinds = {notice.kind: notice for notice in with_faults.notices}
    assert kinds["broken-matrices"].remedy[-1].name == "keep_bad"
    assert "keep_plates=['all']" in str(kinds["failed-plates"])


def test_a_campaign_gives_the_same_wells_less_its_exclusions(spoilt, tmp_path):
    drugs = pl.DataFrame({"drug": LAB.drugs, "stock": "10 mM", "doses": "1; 3 µM"})
    samples = pl.DataFrame({"sample": LAB.samples})
    campaign = isobole.init(tmp_path, drugs=drugs, samples=samples)
    wells = spoilt.with_columns(unit=pl.lit("µM"))
    campaign.add(screen=wells)
    campaign.exclude(drug="Drug-03", reason="It came out of solution.")
    third = (pl.col("drug1") == "Drug-03") | pl.col("drug2").eq_missing("Drug-03")
    left = wells.filter(~IS_BROKEN, ~HAS_FAILED, ~third)
    for verb in ("hits", "summarise", "similarity"):
        assert_frame_equal(VERBS[verb](tmp_path), VERBS[verb](left))


def test_keep_bad_uses_a_broken_matrix_in_any_verb(spoilt):
    kept = isobole.open_screen(spoilt, keep_bad=True)
    assert len(kept.usable) - len(isobole.open_screen(spoilt).usable) == 16
    assert len(isobole.fit(kept, model="bliss").wells.filter(IS_BROKEN)) == 16


@pytest.mark.parametrize("doses", [3, 4, 6])
@pytest.mark.parametrize("interaction", ["dead", "blocked", "window"])
def test_no_interaction_is_large_enough_to_be_withheld(doses, interaction):
    lab = isobole.SimulatedLab(drugs=6, samples=2, controls=0, doses=doses, synergies=0)
    wells = lab.conditions().with_columns(viability=lab.viability(lab.conditions()))
    step1, step2 = (pl.col(f"dose{n}").rank("dense").over(f"drug{n}") for n in "12")
    value = pl.col("viability")
    window = step1.is_between(2, 3) & step2.is_between(2, 3)
    changed = {
        "dead": 0.02,
        "blocked": value + (1 - value) * step1 / doses,
        "window": value - 0.45 * window,
    }[interaction]
    wells = wells.with_columns(
        viability=pl.when(pl.col("dose2") > 0).then(changed).otherwise(value)
        + pl.Series(np.random.default_rng(0).normal(0, 0.03, len(wells)))
    )
    screen = isobole.open_screen(wells)
    assert len(screen.usable) == len(wells)
    if interaction != "window":  # Its edges are sharp.
        assert (screen.matrix_quality.runs["qc_class"] == "Bad").mean() < 0.1


def test_a_broken_run_does_not_take_its_matrixs_sound_run_with_it(caplog):
    lab = isobole.SimulatedLab(drugs=2, samples=1, controls=0, doses=6, synergies=0)
    clean = lab.conditions().with_columns(viability=lab.viability(lab.conditions()), batch=1)
    noise = pl.Series(np.random.default_rng(0).normal(0, 0.4, len(clean)))
    both = pl.concat([clean, clean.with_columns(pl.col("viability") + noise, batch=2)])
    assert isobole.qc(both).runs["broken"].to_list() == [False, True]
    assert isobole.summarise(both)["value"][0] == pytest.approx(
        isobole.summarise(clean)["value"][0]
    )
    assert "1 Bad matrix (Drug-01 + Drug-02 on Tumour-1), but for its sound runs" in caplog.text
    analysis = isobole.analyze(both, method="scores")
    assert analysis.matrices.select("runs", "broken").rows() == [(1, False)]
