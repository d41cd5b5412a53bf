"""Budgets of wells, anchor drugs, and samples that arrive once."""

import polars as pl
import pytest

import isobole
from isobole import InputError
from isobole.simulation.bench import drug_sheet

ANCHORS = ["Drug-03", "Drug-09"]
HAND = {"dispenser": {"kind": "hand"}, "plate": {"wells": 96, "volume_ul": 100}}


def with_anchors(lab):
    return drug_sheet(lab).with_columns(
        role=pl.when(pl.col("drug").is_in(ANCHORS)).then(pl.lit("Anchor"))
    )


def anchors_in(wells):
    return {(a in ANCHORS) + (b in ANCHORS) for a, b in wells["drug1", "drug2"].drop_nulls().rows()}


@pytest.mark.parametrize(
    ("settings", "options", "least"),
    [
        ({}, {"wells": 100}, 100),
        ({}, {"wells": 720, "ready": "Tumour-1"}, 720),
        ({}, {"wells": 353, "ready": "Tumour-1"}, 353),
        ({}, {"wells": 200, "replicates": 2}, 200),
        ({}, {"wells": 300, "layout": "stamped"}, 270),
        (HAND, {"wells": 400}, 360),
    ],
)
def test_a_budget_is_spent_and_never_passed(start, settings, options, least):
    plan = start(**settings).plan(**options)
    assert least <= plan.wells["drug1"].count() <= options["wells"]
    assert plan.wells["drug2"].count() > options["wells"] / 3


@pytest.mark.parametrize("options", [{"wells": 6}, {"wells": 50, "kind": "single-agents"}])
def test_too_small_a_budget_is_refused(start, options):
    campaign = start()
    with pytest.raises(InputError, match="Raise `wells`"):
        campaign.plan(**options)
    assert len(campaign.status().history) == 1


@pytest.mark.parametrize(
    ("settings", "options"), [({}, {}), ({}, {"layout": "stamped"}), (HAND, {})]
)
def test_each_combination_has_one_anchor(start, lab, settings, options):
    campaign = start(drugs=with_anchors(lab), **settings)
    assert campaign.status().conditions["candidates"] == 3 * (2 * 3) * (14 * 3)
    assert anchors_in(campaign.plan(**options).wells) == {1}


def test_anchors_hold_in_the_ranking_and_in_recommendations(start, lab, run):
    campaign = start(drugs=with_anchors(lab), rounds={"rank_by": "efficacy"})
    campaign.add(run(campaign.plan(wells=200)))
    hits = isobole.hits(campaign.folder)
    assert (anchors_in(hits), len(hits)) == ({1}, 2 * 14)
    assert anchors_in(isobole.recommend(campaign.folder, strategy="random", wells=90)) == {1}
    campaign.retire(drug=ANCHORS)
    with pytest.raises(InputError, match="no anchor is in use"):
        campaign.plan()


def test_a_sample_that_arrives_once_gets_one_round(start, sheet, run):
    campaign = start()
    campaign.add(run(campaign.plan(samples=3)))
    campaign.add(samples=sheet("Patient,arrives\nP1,Once\n"))
    assert "P1" not in campaign.plan(kind="vehicle").plates["sample"]
    plan = campaign.plan(ready="P1", wells=120)
    assert plan.plates["sample", "treated_wells"].rows() == [("P1", 120)]
    assert "P1" not in campaign.plan(ready=(), samples=3, wells=60).plates["sample"]
    with pytest.raises(InputError, match="3 are ready"):
        campaign.plan(samples=4)
    campaign.cancel(round=plan.round)
    assert "P1" in campaign.plan(samples=4, wells=80).plates["sample"]


@pytest.mark.parametrize(
    ("kind", "text"),
    [("drugs", "drug,role\nDrug-01,main\n"), ("samples", "sample,arrives\nP,weekly\n")],
)
def test_an_unknown_role_or_supply_is_refused(start, sheet, kind, text):
    with pytest.raises(InputError, match=r"Write (anchor or library|once or always)"):
        start().add(**{kind: sheet(text)})
