"""Advice worth following."""

import polars as pl
import pytest

import isobole
from isobole import SimulatedLab
from isobole.simulation.bench import Bench, Faults, drug_sheet, sample_sheet

LETHAL = "Drug-01"


class LabWithAPoison(SimulatedLab):
    def viability(self, conditions):
        has_it = conditions.select(pl.any_horizontal(pl.col("drug1", "drug2") == LETHAL))
        return super().viability(conditions) * (
            1 - 0.98 * has_it.to_series().fill_null(False).to_numpy()
        )


@pytest.fixture(scope="module")
def poisoned(tmp_path_factory):
    """A campaign with the default settings, and every combination measured."""
    lab, folder = (
        LabWithAPoison(drugs=12, samples=1, controls=0, synergies=2, seed=1),
        tmp_path_factory.mktemp("poison"),
    )
    campaign = isobole.init(folder / "c", drugs=drug_sheet(lab), samples=sample_sheet(lab))
    campaign.add(Bench(lab).run(campaign.plan(jobs=1).folder, folder / "lab"))
    return lab, campaign


def has_it(hits):
    return hits.select((pl.col("drug1") == LETHAL) | (pl.col("drug2") == LETHAL)).to_series()


def test_one_lethal_drug_does_not_fill_a_new_campaign_s_list(poisoned):
    lab, campaign = poisoned
    hits = isobole.hits(campaign.folder, jobs=1)
    assert not has_it(hits[:5]).any()
    assert hits.select("drug1", "drug2").row(0) in lab.synergies


def test_by_efficacy_its_pairs_are_marked_and_never_confirmed(poisoned):
    _, campaign = poisoned
    hits = isobole.hits(campaign.folder, by="efficacy", jobs=1)
    assert has_it(hits[:10]).all()
    assert (hits["matched_by"] == LETHAL).fill_null(False).equals(has_it(hits), check_names=False)
    path = campaign.folder / "settings.toml"
    path.write_text(path.read_text("utf-8").replace('by = "synergy"', 'by = "efficacy"'), "utf-8")
    assert "not worth confirming" in campaign.report(jobs=1).read_text("utf-8")
    assert f"no more than {LETHAL}" in campaign.status().next_step.text
    matrices = campaign.plan(confirm_top=3, jobs=1).wells.filter(purpose="matrix")
    assert matrices["block"].n_unique() == 3
    assert not has_it(matrices).any()


def test_stopping_needs_rounds_with_new_data_between_them_and_no_report(start, run):
    campaign = start(rounds={"goal": "map", "rank_by": "efficacy", "samples": 3})
    campaign.add(run(campaign.plan()))
    assert campaign.status().next_step.kind == "plan"
    for plan in [campaign.plan(), campaign.plan()]:
        campaign.add(run(plan))
    status = campaign.status()
    assert abs(status.accuracy["error"][1] / status.accuracy["error"][0] - 1) < 0.1
    assert not status.settled
    assert "same data" in str(status)


def test_stopping_is_advised_once_nothing_moves(tmp_path):
    lab = SimulatedLab(drugs=30, samples=1, controls=0, synergies=0, seed=2)
    rounds = {"model": "bliss", "strategy": "random", "goal": "map", "rank_by": "efficacy"}
    sheets = {"drugs": drug_sheet(lab), "samples": sample_sheet(lab)}
    campaign = isobole.init(
        tmp_path / "c", **sheets, settings={"rounds": rounds | {"plates_per_sample": 1}}
    )
    bench, kinds = Bench(lab), []
    while "confirm" not in kinds and len(kinds) < 9:
        campaign.add(bench.run(campaign.plan().folder, tmp_path / "lab"))
        kinds.append(campaign.status().advice[-1].kind)
    assert kinds[:2] == ["plan", "plan"]
    assert kinds[-1] == "confirm"
    assert campaign.status().conditions["candidates"] > 0


def test_a_search_counts_what_is_unfound_and_stops_on_that(tmp_path):
    lab = SimulatedLab(drugs=14, samples=1, controls=0, synergies=2, seed=2)
    sheets = {"drugs": drug_sheet(lab), "samples": sample_sheet(lab)}
    settings = {"rounds": {"plates_per_sample": 1}}
    campaign, bench = isobole.init(tmp_path / "c", **sheets, settings=settings), Bench(lab)
    for _ in range(2):
        campaign.add(bench.run(campaign.plan().folder, tmp_path / "lab"))
    campaign.report()
    status = campaign.status()
    assert "Probably no strong synergy is left to find." in str(status)
    assert isobole.fit(campaign.folder).strong_synergies().found == len(lab.strong_synergies())
    assert status.settled
    assert status.conditions["candidates"] > 0


def test_a_plate_of_single_agents_is_no_round_of_combinations(start, lab, tmp_path, sheet):
    drugs = drug_sheet(lab).with_columns(doses=pl.lit("0.5; 1; 2; 3; 5 uM"))
    campaign = start(drugs=drugs, plate={"wells": 96}, rounds={"goal": "map"})
    bench = Bench(lab, wells=96)
    for ready, plates in (("Tumour-1", 3), ("Tumour-1", 1), ("Tumour-2", 1)):
        plan = campaign.plan(ready=ready, plates_per_sample=plates)
        campaign.add(bench.run(plan.folder, tmp_path / "lab"))
    status = campaign.status()
    assert status.accuracy["combinations"].to_list() == [64, 0]
    assert "Before round 2 was seen" in str(status)
    assert "Accuracy" not in str(status)


def test_what_was_dealt_with_is_not_repeated(start, run, command, paste):
    campaign = start()
    plan = campaign.plan()
    campaign.add(run(plan, Faults(stripes={0: "G"}, contaminated=[1])))
    assert {"stripe", "failed"} <= {one.kind for one in campaign.status().findings}
    paste(command("status", campaign.folder).out)
    assert "stripe" not in command("status", campaign.folder, "--plates").out
    campaign.add(run(campaign.plan()))
    status = campaign.status()
    assert not {one.plate for one in status.findings} & set(plan.plates["plate"])
    assert status.exclusions.select("row", "reason", "wells").rows() == [(7, "stripe", 24)]
