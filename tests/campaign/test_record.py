"""A record that means what it says."""

import shutil

import polars as pl
import pytest

import isobole
from isobole import Campaign, InputError
from isobole.simulation.bench import Faults

DRUGS = """drug,stock,solvent,doses,source_plate,source_well,volume_ul,lot
Cisplatin,3.3 mM,saline,1; 3; 10 uM,LIBAQ,A1,50,L7
Olaparib,10 mM,DMSO,1; 3; 10 uM,LIB1,A1,50,L8
Trametinib,10 mM,DMSO,1; 3; 10 uM,LIB1,A2,50,L9
"""
WRONG_STOCK = "drug,stock\nOlaparib,5 mM\n"


@pytest.fixture
def small(start, sheet):
    return start(drugs=sheet(DRUGS), plate={"wells": 96})


def entry(campaign, drug):
    return campaign.status().drugs.filter(drug=drug).row(0, named=True)


def kinds(result):
    return [notice.kind for notice in result.notices]


@pytest.mark.parametrize("header", ["Sample ID", "Patient", "strain", "Organoid", "Model", "Name"])
def test_a_sample_is_never_its_line_number(sheet, tmp_path, header):
    samples = sheet(f"{header}\nAML-001\n")
    campaign = Campaign.init(tmp_path / "c", drugs=sheet(DRUGS), samples=samples)
    campaign.add(samples=sheet(f"{header}\nAML-002\n"))
    assert campaign.status().samples["sample"].to_list() == ["AML-001", "AML-002"]
    with pytest.raises(InputError, match="no column sample"):
        campaign.add(samples=sheet("Flask\nAML-003\n"))


def test_an_update_changes_only_what_it_gives(small, sheet):
    before = entry(small, "Cisplatin")
    added = small.add(drugs=sheet("drug,stock,doses,lot\nCisplatin,3.3 mM,0.5; 1.5; 5 uM,\n"))
    assert entry(small, "Cisplatin") == before | {"doses": "0.5; 1.5; 5 µM"}
    assert added.lines == ["Changed Cisplatin: doses from 1; 3; 10 µM to 0.5; 1.5; 5 µM."]
    assert added.drugs["solvent"].to_list() == ["saline"]
    small.add(drugs=sheet("drug,lot,source_well\ncisplatin,L10,none\n"))
    assert [entry(small, "Cisplatin")[name] for name in ("lot", "source_wells")] == ["L10", ""]
    assert small.add(samples=sheet("sample\nNormal-1\n")).change is None


def test_the_same_sheet_again_leaves_retired_what_was(small, sheet):
    small.retire(drug="Olaparib")
    small.retire(drug="Trametinib", dose=10)
    small.add(drugs=sheet(DRUGS.replace("L9", "L11")))
    assert entry(small, "Olaparib")["retired"] == "yes"
    assert entry(small, "Trametinib")["doses"] == "1; 3 µM"


def test_init_shows_what_it_understood_and_what_it_did_not_use(command, sheet, tmp_path):
    drugs = sheet(
        "Drug,Stock,Dissolved in,Top dose,Dilution factor,Points,Supplier\n"
        "Cisplatin,3.3 mM,Saline,9 uM,3,4,Acme\n"
    )
    samples = sheet("sample\novcar-3\nOVCAR3\n")
    said = command("init", tmp_path / "c", "--drugs", drugs, "--samples", samples)
    assert "saline" in said.out
    assert "0.333; 1; 3; 9 µM" in said.out
    assert "not used: 'Supplier'" in said.err
    assert "ovcar-3 and OVCAR3 are kept apart" in said.err


@pytest.mark.parametrize(
    "later",
    [
        lambda campaign: campaign.add(refilled="all"),
        lambda campaign: campaign.retire(drug="Olaparib", dose=1),
        lambda campaign: campaign.retire(drug="Olaparib"),
    ],
)
def test_undo_takes_a_wrong_stock_back_whatever_came_later(small, start, sheet, later):
    wrong = small.add(drugs=sheet(WRONG_STOCK)).change
    later(small)
    assert "stock from 5 mM to 10 mM" in str(small.undo(wrong))
    later(never := start("never", drugs=sheet(DRUGS), plate={"wells": 96}))
    assert small.status().drugs.equals(never.status().drugs)
    picks = [(one.plan().folder / "pick_list.csv").read_bytes() for one in (small, never)]
    assert picks[0] == picks[1]


def test_undo_refuses_where_a_later_sheet_repeats_it(small, sheet):
    wrong = small.add(drugs=sheet(WRONG_STOCK)).change
    again = small.add(drugs=sheet(WRONG_STOCK + "Trametinib,20 mM\n")).change
    with pytest.raises(InputError, match=f"change {again} "):
        small.undo(wrong)


def test_undo_refuses_while_a_round_is_made_from_it(small, sheet, command, paste):
    wrong = small.add(drugs=sheet(WRONG_STOCK)).change
    small.plan()
    refusal = command("undo", small.folder, wrong)
    assert refusal.status == 2
    assert "Round 1 (change 3)" in refusal.err
    paste(refusal.err)
    small.undo(wrong)
    with pytest.raises(InputError, match="since been undone"):
        small.undo(4)


def test_a_keep_belongs_to_its_read(start, run):
    campaign = start()
    plan = campaign.plan(samples=1)
    plate = plan.plates["plate"].item()
    read = campaign.add(run(plan, Faults(contaminated=[0]))[1]).change
    keep = campaign.amend(plate, keep=True).change
    with pytest.raises(InputError, match=f"change {keep} "):
        campaign.undo(read)
    campaign.add(run(plan, Faults(contaminated=[0]))[1])
    assert campaign.amend(plate, use_read=2).plates["state"].item() == "failed"


def test_a_round_whose_folder_cannot_be_moved_is_said_to_be_recorded(small, monkeypatch):
    def refused(source, target):
        if source.is_dir():
            raise PermissionError(13, "Access is denied")
        source.replace(target)

    with monkeypatch.context() as locked:
        locked.setattr("isobole.campaign.store.move", refused)
        plan = small.plan()
        assert "is on record" in str(plan.notices[-1])
        small.add(refilled="all")
        assert (plan.folder / "pick_list.csv").is_file()
    assert len(small.status().rounds) == 1
    assert (small.folder / "rounds" / "round-01" / "pick_list.csv").is_file()


def test_results_replace_only_earlier_results(start, run, command, sheet, tmp_path):
    campaign, out = start(), tmp_path / "out"
    campaign.add(run(campaign.plan(samples=3)))
    own = shutil.copy(sheet(DRUGS), campaign.folder / "drugs.csv")
    assert command("similarity", campaign.folder, "-o", campaign.folder).status == 2
    assert own.read_text() == DRUGS
    for _ in range(2):
        assert command("similarity", campaign.folder, "-o", tmp_path / "alike").status == 0

    campaign.add(run(campaign.plan(confirm=["Drug-01+Drug-02"], ready="Tumour-1")))
    campaign.report(out, method="scores", jobs=1)
    kept = shutil.copy(out / "confirmation.csv", campaign.folder / "confirmation.csv")
    campaign.exclude(round=2, reason="the wrong cells")
    campaign.report(out, method="scores", jobs=1)
    assert kept.is_file()
    assert not (out / "confirmation.csv").exists()
    (out / "hits.csv").write_text("my,own\n1,2\n")
    with pytest.raises(InputError, match="no earlier result"):
        campaign.report(out, jobs=1)


@pytest.mark.parametrize("option", ["--well", "--row", "--drug", "--sample"])
def test_a_blank_never_widens_an_exclusion(small, command, option):
    plate = small.plan().plates["plate"][0]
    outcome = command("exclude", small.folder, "--plate", plate, option, "", "--reason", "x")
    assert (outcome.status, "is blank" in outcome.err) == (2, True)


def test_a_misspelt_pending_drug_is_never_recommended(small_lab, caplog):
    pending = small_lab.unmeasured[:20].with_columns(pl.col("drug1").replace("Drug-01", "Drgu-01"))
    assert "Drgu-01" in pending["drug1"]
    chosen = isobole.recommend(small_lab.measured, pending=pending, model="bliss")
    assert "Drgu-01" not in {*chosen["drug1"], *chosen["drug2"]}
    assert "If it is Drug-01" in caplog.text


def test_too_many_drugs_are_refused(start):
    drugs = pl.DataFrame({"drug": range(20_001), "stock": "10 mM", "doses": "1 uM"})
    with pytest.raises(InputError, match="Too many drugs: 20,001"):
        start(drugs=drugs)


@pytest.mark.parametrize("name", ["R&D", "Bob's", "my screen"])
def test_printed_commands_can_be_pasted(start, command, paste, name):
    campaign = start(name, plate={"wells": 96})
    assert "Planned round 1" in paste(command("status", campaign.folder).out).out


def test_subfolders_and_lost_originals_are_named(start, run, tmp_path):
    campaign = start()
    run(campaign.plan())
    (tmp_path / "lab" / "more").mkdir()
    assert "subfolders" in kinds(campaign.add(tmp_path / "lab"))
    assert not campaign.status().notices
    shutil.rmtree(campaign.folder / "originals")
    assert kinds(campaign.status()) == ["missing-originals"]


def test_what_is_given_up_while_pending_leaves_the_pick_list(start, run, rows):
    campaign = start()
    plan = campaign.plan()
    one, other = plan.plates["plate"]
    picks, original = plan.folder / "pick_list.csv", (plan.folder / "pick_list.csv").read_bytes()
    (plan.folder / "notes.txt").write_text("mine")
    cancelled = campaign.cancel(one)
    assert "rewritten" in str(cancelled)
    assert {row["Destination Plate Barcode"] for row in rows(picks)} == {other}
    assert [path.name for path in (plan.folder / "by_plate").iterdir()] == [
        f"{plan.plates['plate'][1]}.csv"
    ]
    campaign.undo(cancelled.change)
    assert picks.read_bytes() == original
    assert (plan.folder / "notes.txt").read_text() == "mine"

    assert "still-pending" in kinds(campaign.retire(drug="Drug-03"))
    excluded = campaign.exclude(drug="Drug-03", reason="it precipitated").change
    for name in ("pick_list.csv", "plate_map.csv", "source_plates.csv", "dilutions.csv"):
        assert "Drug-03" not in (plan.folder / name).read_text("utf-8")
    report, *reads = run(plan)
    campaign.add(reads)
    with pytest.raises(InputError, match="may have no drugs"):
        campaign.undo(excluded)
    assert set(campaign.add(report).plates["state"]) == {"measured"}
    campaign.undo(excluded)
    assert set(campaign.status().plates["state"]) == {"in doubt"}
