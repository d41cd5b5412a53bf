"""However an experiment is typed, it is read as the truth or asked about."""

from collections import Counter

import polars as pl

from isobole import read_wells

from .typed_files import Variant, outcome


def test_every_variant_is_the_truth_or_a_question_that_leads_to_it(tmp_path):
    outcomes = {seed: outcome(seed, tmp_path) for seed in range(200)}
    assert {s: o for s, o in outcomes.items() if o not in ("right", "asked")} == {}
    assert Counter(outcomes.values())["right"] >= 180


def test_the_judge_sees_a_wrong_dose_value_or_sample(tmp_path):
    variant = Variant(0)
    wells = read_wells(variant.save(tmp_path))
    assert variant.is_the_truth(wells)
    for change in (pl.col("dose1") * 1000, pl.col("viability") * 0.99, pl.col("sample") + "x"):
        assert not variant.is_the_truth(wells.with_columns(change))
    assert not variant.is_the_truth(pl.concat([wells, wells.head(1)]))
