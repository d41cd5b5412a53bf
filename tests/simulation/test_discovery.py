import numpy as np
import polars as pl
import pytest

import isobole
from isobole import InputError
from isobole.simulation.discovery import Scored
from isobole.wells.schema import CONDITION, MATRIX
from isobole.wells.space import Space

QUICK = isobole.DoseAware(chains=1, draws=40, most_work=0)
IS_SINGLE = pl.col("drug2").is_null()


@pytest.fixture(scope="module")
def lab():
    return isobole.SimulatedLab(drugs=24, samples=3, controls=0, synergies=6, seed=2)


@pytest.fixture(scope="module")
def wells(lab):
    return lab.measure(lab.conditions())


def study(wells, **options):
    return isobole.simulate(wells, study="discovery", model=QUICK, keep_bad=True, jobs=1, **options)


@pytest.fixture(scope="module")
def result(wells):
    return study(wells, rounds=3)


def test_the_truth_is_the_planted_synergy_whatever_a_single_agent_reads(lab, wells):
    wrong = pl.when(IS_SINGLE, drug1="Drug-01").then(1.0).otherwise("viability")
    screen = Scored.of(wells.with_columns(viability=wrong), Space.of(wells))
    keys, truth = screen.true_synergy()
    paired = screen.combinations.conditions
    top = paired[np.isin(paired.matrix_keys, keys[np.argsort(-truth)[:10]])].to_frame()
    assert set(top["drug1", "drug2"].rows()) <= set(lab.synergies)


def test_the_search_beats_probing_and_chance(result, tmp_path):
    last = result.curve.filter(round=3)
    assert last["share_measured"].to_list() == pytest.approx([0.06] * 3, abs=1e-3)
    found = dict(last["strategy", "hits_found"].rows())
    assert found["hits"] >= 0.8
    assert found["hits"] > max(found["probing"], found["random"])
    assert last.filter(strategy="hits")["wells_saved"].item() >= 0
    assert result.chosen.n_unique(["strategy", *CONDITION]) == len(result.chosen)
    result.write(tmp_path)
    assert "% of the combinations" in (tmp_path / "report.html").read_text("utf-8")


def test_a_matrix_gets_one_well_before_a_second(result):
    first = result.chosen.filter(strategy="hits", round=1)
    assert first.n_unique(MATRIX) == len(first)
    assert first["sample"].n_unique() == 3


def test_drugs_that_do_nothing_over_a_wide_range_are_first_probed_at_their_highest_doses():
    rows = [("Line", f"D{n}", dose, 1.0) for n in range(10) for dose in (0.01, 0.3, 10.0)]
    singles = pl.DataFrame(rows, ["sample", "drug1", "dose1", "viability"], orient="row")
    singles = singles.with_columns(drug2=pl.lit(None, pl.String), dose2=0.0)
    size = {"plates_per_sample": 1, "wells_per_plate": 30}
    chosen = isobole.recommend(singles, model=QUICK, strategy="hits", by="synergy", **size)
    assert chosen["dose1", "dose2"].unique().rows() == [(10.0, 10.0)]


@pytest.mark.parametrize("strategy", ["hits", "probing"])
def test_unrevealed_values_cannot_sway_the_search(wells, result, strategy):
    chosen = result.chosen.filter(strategy=strategy)
    seen = chosen.filter(pl.col("round") < 2).select(*CONDITION, seen=True)
    is_kept = IS_SINGLE | pl.col("seen").is_not_null()
    scrambled = wells.join(seen, CONDITION, "left").select(
        *CONDITION, viability=pl.when(is_kept).then("viability").otherwise(pl.col("viability") ** 2)
    )
    again = study(scrambled, strategy=strategy, rounds=2).chosen
    assert again[CONDITION].equals(chosen.filter(pl.col("round") <= 2)[CONDITION])


def test_another_run_can_give_the_truth(wells):
    is_planted = pl.col("drug1").eq("Drug-05") & pl.col("drug2").eq_missing("Drug-06")
    repeat = wells.with_columns(viability=pl.when(is_planted).then(0.0).otherwise("viability"))
    truth = study(wells, truth=repeat, strategy="probing").holdout
    assert truth["drug1", "drug2"].row(0) == ("Drug-05", "Drug-06")


def test_what_the_study_cannot_use_is_refused(wells):
    with pytest.raises(InputError, match="at least 50 matrices whose single agents"):
        study(wells.filter(~IS_SINGLE))
    with pytest.raises(InputError, match="not for the discovery study"):
        study(wells, layout="stamped")
    with pytest.raises(InputError, match="is for the discovery study"):
        isobole.simulate(wells, truth=wells)


def test_a_stamped_plate_goes_to_a_promising_matrix_and_pending_wells_count(lab, wells, result):
    measured = pl.concat(
        [wells.filter(IS_SINGLE), result.chosen.filter(strategy="hits")[wells.columns]]
    )
    fit, goal = isobole.fit(measured, model=QUICK), {"strategy": "hits", "by": "synergy"}
    size = {"samples": 1, "plates_per_sample": 2, "wells_per_plate": 30}
    for layout in ("stamped", "free"):
        chosen = fit.recommend(layout=layout, **goal, **size)
        assert chosen["plate"].n_unique() == 2
        assert chosen.join(measured, CONDITION).is_empty()
    later = fit.recommend(pending=chosen, **goal, **size)
    assert len(later.unique(MATRIX).join(chosen.unique(MATRIX), MATRIX)) < 10


def test_nothing_is_unfound_once_everything_is_measured(lab, wells):
    found, unfound = isobole.fit(wells, model=QUICK).strong_synergies()
    assert abs(found - len(lab.strong_synergies())) <= 1
    assert unfound < 0.5


def test_after_one_round_the_count_of_unfound_synergies_is_within_a_factor_of_two():
    """Over several labs, since one lab's first round may find most of its few by luck."""
    estimated = true = 0
    for seed in range(5):
        lab = isobole.SimulatedLab(drugs=24, samples=3, controls=0, synergies=6, seed=seed)
        wells = lab.measure(lab.conditions())
        first = study(wells, strategy="hits", rounds=1).chosen[wells.columns]
        measured = pl.concat([wells.filter(IS_SINGLE), first])
        found, unfound = isobole.fit(measured, model=QUICK).strong_synergies()
        estimated, true = estimated + unfound, true + len(lab.strong_synergies()) - found
    assert 0.5 < estimated / true < 2


def test_samples_join_up_the_drugs_together_and_the_search_starts_at_once():
    rng, drugs = np.random.default_rng(0), [f"D{n:02}" for n in range(20)]
    one, other = np.triu_indices(20, 1)
    pairs = pl.DataFrame({"drug1": np.array(drugs)[one], "drug2": np.array(drugs)[other]})
    pairs = pairs.with_columns(value=rng.normal(0, 5, len(pairs)))
    screen = pl.DataFrame({"sample": list("abcdefghijkl")}).join(pairs, how="cross")
    screen = screen.with_columns(pl.col("value") + rng.normal(0, 1.5, len(screen)))
    result = isobole.simulate(screen, study="discovery", strategy="hits", rounds=7, jobs=1)
    assert result.curve["share_tested"][0] < 0.012
    first = result.chosen.filter(round=0)
    assert len(set(first["drug1"]) | set(first["drug2"])) == 20
    assert result.curve["hits_found"][-1] > 3 * result.curve["share_tested"][-1]
