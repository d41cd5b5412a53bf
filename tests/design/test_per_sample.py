"""A budget of wells, and wells for a sample's own ranking."""

from itertools import combinations

import numpy as np
import polars as pl
import pytest

import isobole
from isobole.models.protocol import Draws

QUICK = {"model": "bliss", "strategy": "random"}


@pytest.mark.parametrize(
    ("options", "wells"),
    [
        ({"wells": 90}, 90),
        ({"wells": 2}, 2),
        ({"wells": 100, "samples": 1, "wells_per_plate": 30}, 100),
    ],
)
def test_a_budget_is_spent(small_lab, options, wells):
    chosen = isobole.recommend(small_lab.measured, **QUICK, **options)
    assert len(chosen) == wells
    assert chosen["plate"].value_counts()["count"].max() <= options.get("wells_per_plate", 315)


def test_whole_plates_and_stamps_keep_within_a_budget(small_lab):
    plate = pl.format("{} {}", "sample", pl.int_range(pl.len()).over("sample") // 25)
    plates = small_lab.unmeasured.with_columns(plate=plate)
    assert (
        75
        < len(isobole.recommend(small_lab.measured, candidates=plates, wells=110, **QUICK))
        <= 110
    )
    assert 0 < len(isobole.recommend(small_lab.measured, layout="stamped", wells=60, **QUICK)) <= 60
    with pytest.raises(isobole.InputError, match="budget is 1"):
        isobole.recommend(small_lab.measured, candidates=plates, wells=1, **QUICK)


class OnlyTwoDrugsVary:
    """Samples differ only in how they take the drugs A and B."""

    def fit(self, wells, *, seed, jobs, start):
        return self

    def draws(self, conditions):
        space, rng = conditions.space, np.random.default_rng(0)
        kill = np.zeros((len(space.samples), len(space.drugs) + 1))
        kill[:, :2] = rng.uniform(0, 0.5, (len(space.samples), 2))
        first, second = (
            kill[conditions.sample, space.drug[t]] for t in (conditions.first, conditions.second)
        )
        return Draws(np.tile((1 - first - second)[:, None], 4), np.full((len(conditions), 1), 0.1))


def test_a_new_sample_is_probed_where_the_earlier_ones_differ():
    rows = [
        {"sample": f"S{n}", "drug1": a, "dose1": x, "drug2": b, "dose2": y, "viability": 0.5}
        for n in range(8)
        for a, b in combinations("ABCDEFGHIJKL", 2)
        for x, y in ((1.0, 1.0), (1.0, 2.0), (2.0, 1.0), (2.0, 2.0))
    ]
    options = {"targets": "New", "per_sample": True, "wells": 20, "keep_bad": True}
    chosen = isobole.recommend(pl.DataFrame(rows), model=OnlyTwoDrugsVary(), **options)
    assert chosen["sample"].to_list() == ["New"] * 20
    assert chosen["drug1"].is_in(["A", "B"]).mean() >= 0.9  # By chance, a third.


@pytest.mark.parametrize("by", ["efficacy", "synergy"])
def test_every_target_gets_its_share(small_lab, by):
    targets = small_lab.lab.targets[:2]
    chosen = isobole.recommend(
        small_lab.measured, per_sample=True, targets=targets, wells=30, by=by, model="bliss"
    )
    assert dict(chosen["sample"].value_counts().rows()) == dict.fromkeys(targets, 15)
