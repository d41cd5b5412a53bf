import datetime

import numpy as np
import polars as pl
import pytest

import isobole
from isobole import InputError
from isobole.simulation.bench import Faults

HEADER = (
    "Source Plate Barcode,Source Well,Destination Plate Barcode,Destination Well,"
    "Transfer Volume,Actual Volume,Transfer Status\n"
)


@pytest.fixture
def campaign(start):
    return start()


@pytest.fixture
def plan(campaign):
    return campaign.plan()


@pytest.mark.parametrize("read", [isobole.read_wells, isobole.read_measured])
def test_the_library_reads_a_campaign_as_the_commands_do(campaign, plan, run, read):
    campaign.add(run(plan))
    columns = ["plate", "well", "drug1", "drug2", "viability"]
    assert read(campaign.folder)[columns].equals(campaign.wells()[columns])


def test_the_same_content_changes_nothing_and_originals_are_kept(campaign, plan, run, tmp_path):
    files = run(plan)
    campaign.add(files)
    wells, saved_again = campaign.wells(), tmp_path / "saved again.txt"
    saved_again.write_bytes(files[1].read_bytes().replace(b"\r\n", b"\n"))
    assert campaign.add([*files, saved_again]).change is None
    assert campaign.wells().equals(wells)
    originals = {path.read_bytes() for path in (campaign.folder / "originals").iterdir()}
    assert {file.read_bytes() for file in files} <= originals


def test_a_re_read_is_not_a_replicate(campaign, plan, run):
    _, first, again, _ = run(plan, Faults(read_again=[0]))
    campaign.add(first)
    before = campaign.wells()
    campaign.add(again)
    assert campaign.wells().equals(before)
    campaign.amend(plan.plates["plate"][0], use_read=2)
    faded = campaign.wells()["signal"].sum() / before["signal"].sum()
    assert faded == pytest.approx(0.9, abs=0.01)


def test_a_rotation_belongs_to_the_read_not_the_plate(campaign, plan, run):
    plate = plan.plates["plate"][0]
    assert campaign.add(run(plan, Faults(rotated=[0]))[1]).plates["state"].item() == "looks rotated"
    assert campaign.amend(plate, rotate=True).plates["state"].item() == "measured"
    campaign.add(run(plan)[1])
    assert campaign.amend(plate, use_read=2).plates["state"].item() == "measured"


def test_a_barcode_is_never_guessed(campaign, plan, run, tmp_path):
    _, good, other = run(plan)
    plate = plan.plates["plate"][1]
    misread = tmp_path / f"{plate}.txt"
    misread.write_text(other.read_text().replace(plate, plate[:-1] + "Z"))
    with pytest.raises(InputError, match="No planned plate matches"):
        campaign.add([good, misread])
    assert set(campaign.status().plates["state"]) == {"pending"}
    assert len(campaign.add([good, misread], skip_unknown=True).plates) == 1
    with pytest.raises(InputError, match="one is a copy"):
        campaign.add(good, plate=plate)
    assert campaign.add(misread, plate=plate).plates["plate"].item() == plate


def test_a_file_without_a_barcode_may_be_named_for_one(campaign, plan, run, tmp_path):
    plate = plan.plates["plate"][0]
    named = run(plan, Faults(no_barcode=[0]))[1].rename(tmp_path / f"{plate}.txt")
    assert campaign.add(named).plates["plate"].item() == plate


def test_a_read_of_another_format_is_refused(start, plan, run):
    small = start("small", plate={"wells": 96})
    with pytest.raises(InputError, match="384 wells"):
        small.add(run(plan)[1], plate=small.plan().plates["plate"][0])


def test_transfer_reports_correct_doses_in_any_order(campaign, plan, run, tmp_path):
    def report(name, pick, actual, times=1):
        place = ",".join(pick[n] for n in HEADER.split(",")[:5])
        (tmp_path / name).write_text(f"{HEADER}{place},{actual},\n" * times)
        return campaign.add(tmp_path / name)

    def dose():
        well = campaign.wells().filter(plate=planned["plate"], well=planned["well"])
        return well["dose1"].item(), well["drug1"].item()

    campaign.add(run(plan)[1:])
    paired = plan.wells.filter(pl.col("column") > 9, pl.col("dose1") >= 1).drop_nulls("drug2")
    planned = paired.row(0, named=True)
    picks = pl.read_csv(plan.folder / "pick_list.csv", infer_schema=False)
    pick = picks.filter(
        pl.col("Destination Plate Barcode") == planned["plate"],
        pl.col("Destination Well") == planned["well"],
        pl.col("Sample Name") == planned["drug1"],
    ).row(0, named=True)
    volume = float(pick["Transfer Volume"])
    half = report("half.csv", pick, volume / 2, times=2)
    assert dose() == (pytest.approx(planned["dose1"] / 2), planned["drug1"])
    campaign.undo(half.change)
    report("none.csv", pick, 0)
    assert dose() == (planned["dose2"], planned["drug2"])
    report("retry.csv", pick | {"Source Plate Barcode": "Source[1]"}, volume)
    assert dose() == (planned["dose1"], planned["drug1"])
    with pytest.raises(InputError, match="no transfer from P24"):
        report("stray.csv", pick | {"Source Well": "P24"}, volume)


def test_partial_transfers_do_not_breed_dose_levels(start, run, tmp_path):
    drugs = pl.DataFrame({"drug": ["A", "B"], "stock": "1 mM", "solvent": "PBS"})
    campaign = start(drugs=drugs.with_columns(doses=pl.lit("1;2;3;4;5;6;7;8;9;10 uM")))
    plan = campaign.plan()
    picks = pl.read_csv(plan.folder / "pick_list.csv").filter(Solvent="PBS")
    shares = np.random.default_rng(0).uniform(0.05, 1, len(picks))
    picks.with_columns((pl.col("Transfer Volume") * shares).alias("Actual Volume")).write_csv(
        tmp_path / "echo.csv"
    )
    campaign.add([tmp_path / "echo.csv", *run(plan)[1:]])
    wells = campaign.wells()
    assert 10 < wells.filter(drug1="A")["dose1"].n_unique() < 40


def test_excluded_wells_become_candidates_and_a_new_try_counts(campaign, run, conditions):
    options = {"ready": "Tumour-1", "plates_per_sample": 4}
    campaign.add(run(campaign.plan(**options)), date=datetime.date(2026, 3, 2))
    before = campaign.wells()
    campaign.exclude(drug="drug-07", reason="the wrong stock")
    lost = conditions(before) - conditions(campaign.wells())
    assert len(lost) == 15 * 9
    again = campaign.plan(**options)
    assert lost <= conditions(again.wells)
    campaign.add(run(again))
    assert lost <= conditions(campaign.wells())
    campaign.exclude(date="2026-03-02", reason="the incubator failed")
    assert set(campaign.wells()["round"]) == {2}


def test_excluded_controls_leave_the_normalisation(campaign, plan, run):
    campaign.add(run(plan))
    plate, before = plan.plates["plate"][0], campaign.wells()
    brightest = before.filter(plate=plate, role="negative").top_k(6, by="signal")["well"].to_list()
    change = campaign.exclude(plate=plate, well=brightest, reason="bubbles").change
    left = campaign.wells().filter(plate=plate, role="negative")
    assert (len(left), left["viability"].mean()) == (10, pytest.approx(1))
    campaign.undo(change)
    assert campaign.wells().equals(before)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--plate", "nope", "--reason", "x"], "no planned or measured plate"),
        (["--row", "A", "--reason", "x"], "which --plate"),
        (["--round", 1], "--reason"),
        (["--round", 1, "--well", "Z99", "--reason", "x"], "not a well"),
        (["--round", 7, "--reason", "x"], "No well"),
        (["--undo", 2], "isobole cancel"),
    ],
)
def test_a_doubtful_exclusion_is_refused(campaign, plan, command, options, message):
    outcome = command("exclude", campaign.folder, *options)
    assert outcome.status == 2
    assert message in outcome.err


def test_a_kept_plate_is_used_by_every_command(campaign, plan, run):
    added = campaign.add(run(plan, Faults(contaminated=[0])))
    assert added.plates["state"].to_list() == ["failed", "measured"]
    assert isobole.qc(campaign.wells()).plates["used"].to_list() == [False, True]
    campaign.amend(plan.plates["plate"][0], keep=True)
    assert isobole.qc(campaign.wells()).plates["used"].all()
    assert isobole.fit(campaign.folder, model="bliss").wells["plate"].n_unique() == 2


def test_an_earlier_screen_counts_as_measured(campaign, lab, conditions):
    earlier = lab.measure(
        campaign.plan().wells.filter(role="treated").select(lab.conditions().columns)
    )
    campaign.cancel(round=1)
    with pytest.raises(InputError, match="dose_unit"):
        campaign.add(screen=earlier)
    with pytest.raises(InputError, match="must not be pooled"):
        campaign.add(screen=earlier.with_columns(duration=24), dose_unit="uM")
    respelled = earlier.with_columns(pl.col("drug1", "drug2", "sample").str.to_uppercase())
    campaign.add(screen=respelled, dose_unit="uM")
    assert campaign.add(screen=respelled.reverse(), dose_unit="uM").change is None
    assert conditions(campaign.wells()) == conditions(earlier)
    assert not conditions(campaign.plan(samples=3).wells) & conditions(earlier)


def test_hits_default_to_the_campaign_s_controls(start, run):
    campaign = start(rounds={"rank_by": ""})
    campaign.add(run(campaign.plan(samples=3)))
    hits = isobole.hits(campaign.folder, model="bliss")
    plain = campaign.wells().drop("sample_role")
    assert hits["ranked_by"][0] == "selectivity"
    assert hits[:5].equals(
        isobole.hits(plain, model="bliss", controls=["Normal-1"], keep_bad=True)[:5]
    )


def test_ic50s_are_censored_and_the_proposed_sheet_can_be_added(campaign, run, lab, tmp_path):
    campaign.add(run(campaign.plan(kind="single-agents")))
    found = campaign.doses()
    at = found.ic50.select(
        "sample", drug1="drug", dose1="ic50", drug2=pl.lit(None, pl.String), dose2=0.0
    )
    truth, measured = lab.viability(at), (found.ic50["ic50_is"] == "measured").to_numpy()
    assert 0 < measured.sum() < len(truth)
    assert np.abs(truth[measured] - 0.5).max() < 0.1
    assert truth[~measured].min() > 0.42
    found.write(tmp_path)
    assert "Changed" in str(campaign.add(drugs=tmp_path / "proposed_drugs.csv"))
    campaign.plan()


def test_an_imported_sample_is_no_target_of_the_campaign(campaign, plan, run, lab):
    campaign.add(run(plan))
    other = lab.measure(lab.conditions().filter(sample="Tumour-1"))
    campaign.add(screen=other.with_columns(sample=pl.lit("elsewhere")), dose_unit="uM")
    ranked = isobole.hits(campaign.folder, model="bliss", by="efficacy", per_sample=True)
    assert set(ranked["sample"]) == set(plan.plates["sample"]) - set(lab.controls)


def test_other_commands_take_the_folder(campaign, run, command, tmp_path, conditions):
    campaign.add(run(campaign.plan(samples=3)))
    wells, model = campaign.wells(), ["--model", "bliss"]
    wells.filter(role="treated")[:9].select(pl.nth(range(5)), "unit1", "unit2").write_csv(
        tmp_path / "at.csv"
    )
    for verb, output, options in [
        ("analyze", "analysis", ["--method", "scores"]),
        ("predict", "predicted.csv", ["--at", tmp_path / "at.csv", *model]),
        ("recommend", "next.csv", ["--strategy", "random", *model]),
        ("validate", "validation", ["--folds", 2, *model]),
        ("similarity", "similarity", model),
    ]:
        outcome = command(verb, campaign.folder, "-o", tmp_path / output, *options)
        assert outcome.status == 0, outcome.err
    assert pl.read_csv(tmp_path / "predicted.csv")["predicted"].count() == 9
    assert not conditions(pl.read_csv(tmp_path / "next.csv")) & conditions(wells)


def test_hits_follow_the_settings_ranking(start, run, command, tmp_path):
    campaign = start("by synergy", rounds={"rank_by": "synergy"})
    campaign.add(run(campaign.plan(samples=3)))
    assert isobole.hits(campaign.folder, model="bliss")["ranked_by"][0] == "synergy"
    hits = "hits", campaign.folder, "-o", campaign.folder / "hits.csv", "--model", "bliss"
    assert "best by synergy" in command(*hits).out
    assert "best by efficacy" in command(*hits, "--by", "efficacy").out
    assert "best by selectivity" in command(*hits, "--controls", "Normal-1").out


def test_commands_use_the_settings_model(start, run, command, tmp_path):
    campaign = start("by bliss", rounds={"model": "bliss"})
    campaign.add(run(campaign.plan(samples=3)))
    expected = isobole.hits(campaign.folder, model="bliss")["score"].to_list()
    assert isobole.hits(campaign.folder)["score"].to_list() == expected
    assert command("hits", campaign.folder, "-o", tmp_path / "hits.csv").status == 0
    assert pl.read_csv(tmp_path / "hits.csv")["score"].to_list() == expected
    assert isobole.fit(campaign.folder).name == "bliss"


def test_recommend_knows_what_a_campaign_has_pending(campaign, run, command, tmp_path, conditions):
    campaign.add(run(campaign.plan(samples=3)))
    pending, out = conditions(campaign.plan(samples=3).wells), tmp_path / "next.csv"
    options = "--model", "bliss", "--strategy", "hits", "--by", "selectivity"
    assert command("recommend", campaign.folder, "-o", out, *options).status == 0
    first = conditions(pl.read_csv(out))
    assert not first & pending
    second = isobole.recommend(campaign.folder, pending=out, model="bliss", wells_per_plate=20)
    assert not conditions(second) & (pending | first)


def test_a_campaign_keeps_its_own_scale_and_controls(campaign, run):
    campaign.add(run(campaign.plan(samples=3)))
    stated = isobole.convert(campaign.folder, scale="percent-inhibition")
    assert stated["viability"].equals(isobole.convert(campaign.folder)["viability"])
    campaign.add(run(campaign.plan(confirm=["Drug-01+Drug-02"])))
    assert "Normal-1" not in isobole.follow_up(campaign.folder, jobs=1).summary["target"]


def test_another_campaign_is_an_earlier_screen(campaign, plan, run, start, command, conditions):
    campaign.add(run(plan))
    later = start("later")
    assert command("add", later.folder, "--screen", campaign.folder).status == 0
    assert conditions(later.wells()) == conditions(campaign.wells())
    with pytest.raises(InputError, match="is this campaign"):
        campaign.add(screen=campaign.folder)
    with pytest.raises(InputError, match="must not be pooled"):
        start("shorter", plate={"exposure_hours": 5}).add(screen=campaign.folder)
