import numpy as np
import polars as pl
import pytest

import isobole
from isobole import InputError
from isobole.ranking.objective import _median
from isobole.wells.schema import TREATMENTS

QUICK = isobole.DoseAware(chains=2, draws=20, most_work=0)


@pytest.mark.parametrize("count", [*range(1, 12), 23, 39])
def test_the_sorting_network_gives_the_median(count):
    layers = np.random.default_rng(count).normal(size=(count, 200))
    assert _median(list(layers)) == pytest.approx(np.median(layers, axis=0))


def test_selectivity_is_the_papers_index_draw_by_draw(small_lab):
    targets, controls = ["Tumour-1", "tumour-2"], ["Normal-1", "Tumour-3"]
    table = isobole.hits(
        small_lab.measured,
        model=QUICK,
        targets=targets,
        controls=controls,
        threshold=0.1,
        keep_bad=True,
    )
    assert len(table.unique(["drug1", "drug2"])) == len(table) == 45
    assert table["score"].is_sorted(descending=True)
    asked = pl.DataFrame({"sample": targets + controls}).join(
        table[0].select(TREATMENTS), how="cross"
    )
    draws = isobole.fit(small_lab.measured, model=QUICK).draws(asked).readout
    index = draws[2:].min(axis=0) - np.median(draws[:2], axis=0)
    assert table[0]["score", "probability"].row(0) == pytest.approx(
        (index.mean(), np.mean(index > 0.1)), abs=1e-4
    )


def test_the_planted_pair_ranks_first_by_synergy(small_lab):
    best = isobole.hits(
        small_lab.measured, model=QUICK, by="synergy", targets=small_lab.lab.targets
    )
    assert best["drug1", "drug2"].row(0) == small_lab.lab.synergies[0]


def test_each_row_says_whether_it_was_measured(small_lab):
    table = isobole.hits(
        small_lab.measured, model="bliss", per_sample=True, all_doses=True, keep_bad=True
    )
    table = table.join(small_lab.measured, ["sample", *TREATMENTS], how="left")
    assert len(table) == 4 * 45 * 9
    assert ((table["evidence"] == "measured") == table["viability"].is_not_null()).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "selectivity"}, "name them in `controls`"),
        ({"targets": ["Tumor-1"]}, "Did you mean Tumour-1"),
        ({"targets": ["Normal-1"], "controls": ["normal-1"]}, "both a target and a control"),
        ({"by": "potency"}, "no ranking 'potency'"),
    ],
)
def test_a_wrong_goal_is_named(small_lab, options, message):
    with pytest.raises(InputError, match=message):
        isobole.hits(small_lab.measured, **options)


def test_controls_are_scored_beside_a_ranking_that_does_not_weigh_them(small_lab):
    fitted = isobole.fit(small_lab.wells, model="bliss")
    with isobole.collected() as notices:
        found = fitted.hits(by="efficacy", targets="Tumour-1", controls="Normal-1", all_doses=True)
    alone = fitted.hits(by="efficacy", targets="Normal-1", all_doses=True)
    both = found.join(alone, ["drug1", "dose1", "drug2", "dose2"])
    assert both["control_score"].to_list() == pytest.approx(both["score_right"].to_list(), abs=1e-5)
    assert [notice.kind for notice in notices] == ["controls"]
