import numpy as np
import polars as pl
import pytest

import isobole
from isobole import InputError
from isobole.design.candidates import UnmeasuredCandidates
from isobole.design.registry import STRATEGIES
from isobole.wells.schema import CONDITION
from isobole.wells.space import Conditions, Space
from isobole.wells.table import as_wells

MODELS = {
    "dose-aware": isobole.DoseAware(chains=2, draws=10, most_work=0),
    "tensor": isobole.Tensor(chains=2, warm_up=50, draws=10, thin=2),
    "interaction": isobole.Interaction(chains=2, warm_up=50, draws=10, thin=2),
    "bliss": "bliss",
}


class Refitted:
    def __init__(self, posterior):
        self.posterior = posterior

    def fit(self, wells, **options):
        return self.posterior


@pytest.fixture(scope="module")
def models(small_lab):
    return {
        name: Refitted(isobole.fit(small_lab.measured, model=m).posterior)
        for name, m in MODELS.items()
    }


@pytest.fixture(scope="module")
def plates(small_lab):
    number = pl.int_range(pl.len()).over("sample") // 20
    return small_lab.unmeasured.with_columns(plate=pl.format("{}/{}", "sample", number))


def shared(one, other):
    return len(one.join(other, CONDITION, "semi", nulls_equal=True))


def treatments(table):
    slots = (table.select("sample", drug=f"drug{n}", dose=f"dose{n}") for n in (1, 2))
    return pl.concat(slots).drop_nulls()


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("strategy", [name for name in STRATEGIES if name != "greedy"])
def test_every_strategy_works_with_every_model(small_lab, models, plates, model, strategy):
    options = {"model": models[model], "strategy": strategy, "samples": 2, "plates_per_sample": 2}
    whole = isobole.recommend(small_lab.measured, candidates=plates, **options)
    assert whole.group_by("sample").agg(pl.n_unique("plate"))["plate"].to_list() == [2, 2]
    assert len(whole) == len(plates.filter(pl.col("plate").is_in(whole["plate"].implode())))
    free = isobole.recommend(small_lab.measured, wells_per_plate=5, **options)
    assert free.group_by("plate", "sample").len()["len"].to_list() == [5] * 4
    assert shared(free.unique(CONDITION), small_lab.unmeasured) == 20
    assert np.isfinite(np.append(whole["score"], free["score"])).all()


@pytest.mark.parametrize("strategy", ["uncertainty", "pdbal", "balanced"])
def test_candidates_readings_and_order_do_not_matter(small_lab, models, plates, strategy):
    one, other = (
        isobole.recommend(
            small_lab.measured, candidates=table, model=models["tensor"], strategy=strategy
        )
        for table in (plates, plates.reverse().with_columns(pl.col("viability").shuffle(0)))
    )
    assert "viability" not in one.columns
    assert (
        one["plate"].unique(maintain_order=True).equals(other["plate"].unique(maintain_order=True))
    )


def test_a_stamped_plate_is_rows_by_columns(small_lab):
    chosen = isobole.recommend(
        small_lab.measured[:60], layout="stamped", wells_per_plate=12, strategy="balanced"
    )
    for _, plate in chosen.group_by("plate"):
        assert len(plate) <= 12
        assert len(treatments(plate).unique()) <= 3 + 4
    assert len(chosen.unique(CONDITION)) == len(chosen)


def test_wells_go_where_little_is_known_unless_that_is_pending(small_lab):
    gap = pl.col("sample") == "Tumour-2"
    measured = pl.concat([small_lab.measured.filter(~gap), small_lab.measured.filter(gap)[:5]])
    model = Refitted(isobole.fit(measured, model=MODELS["dose-aware"]).posterior)
    options = {"model": model, "samples": 1, "plates_per_sample": 1, "wells_per_plate": 20}
    assert set(isobole.recommend(measured, **options)["sample"]) == {"Tumour-2"}
    pending = small_lab.wells.filter(gap)[:400]
    assert set(isobole.recommend(measured, pending=pending, **options)["sample"]) != {"Tumour-2"}


def test_a_first_round_spreads_over_the_treatments(small_lab):
    chosen = isobole.recommend(
        candidates=small_lab.wells, samples=4, plates_per_sample=1, wells_per_plate=15
    )
    used = treatments(chosen)
    assert len(used.unique(["drug", "dose"])) == 30
    assert len(used.unique(["sample", "drug"])) >= 39


def test_the_papers_first_batch_covers_everything_with_few_wells(small_lab):
    chosen = isobole.recommend(candidates=small_lab.wells, preset="paper")
    assert (chosen["sample"].n_unique(), len(treatments(chosen).unique(["drug", "dose"]))) == (
        4,
        30,
    )
    assert len(chosen) <= 17


def test_too_few_candidates_is_said(small_lab, plates):
    with pytest.raises(InputError, match="too few candidates: 4 samples need"):
        isobole.recommend(small_lab.measured, candidates=plates, samples=4, plates_per_sample=99)
    with pytest.raises(InputError, match="cannot take 5 samples: the screen has 4"):
        isobole.recommend(small_lab.measured, candidates=plates, samples=5)
    with pytest.raises(InputError, match="nothing left to choose"):
        isobole.recommend(small_lab.wells)


def test_unlisted_candidates_are_counted_and_drawn_exactly(small_lab):
    wells = as_wells(small_lab.measured)
    space, rng = Space.of(wells), np.random.default_rng(0)
    done, usable = space.encode(wells), space.drug != 2
    candidates = UnmeasuredCandidates(
        space,
        without=done,
        single_agents=True,
        treatments=usable,
        banned_pairs=done.pair_keys[done.is_combination][:3],
    )
    everything = Conditions.of(space, 1, *np.triu_indices(space.treatment_count))
    allowed = everything[candidates.contains(everything)].keys
    assert candidates.counts[1] == len(allowed)
    assert sorted(candidates.draw(1, 10_000, rng).keys) == sorted(allowed)
    assert len(set(candidates.draw(1, 20, rng).keys) & set(allowed)) == 20


def test_a_finished_sample_is_passed_over(small_lab):
    finished = small_lab.unmeasured.filter(sample="Tumour-1")
    chosen = isobole.recommend(small_lab.measured, pending=finished, model="bliss")
    assert set(chosen["sample"]) == set(small_lab.lab.samples) - {"Tumour-1"}
