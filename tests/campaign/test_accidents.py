"""Planned, dispensed and read must agree."""

import polars as pl
import pytest

from isobole import InputError
from isobole.campaign.designs import FreeLayout
from isobole.numerics.random import stream
from isobole.simulation.bench import Faults


@pytest.fixture
def campaign(start):
    return start(rounds={"samples": 3})


def states(campaign):
    return campaign.status().plates["state"].to_list()


def error(campaign, lab):
    """How far the worst plate's wells are from the truth at the doses on record."""
    wells = campaign.wells().filter(role="treated").drop_nulls(["viability", "drug1"])
    errors = wells.select("plate", miss=(pl.col("viability") - lab.viability(wells)).abs())
    return errors.group_by("plate").median()["miss"].max()


@pytest.mark.parametrize("layout", ["free", "stamped"])
@pytest.mark.parametrize("rotated", [[], [0], [2]])
def test_one_printed_command_mends_a_swap_in_the_first_round(
    campaign, run, lab, command, paste, layout, rotated
):
    files = run(campaign.plan(layout=layout), Faults(swapped=[(0, 2)], rotated=rotated))
    said = command("add", campaign.folder, *files).out
    assert states(campaign) == ["looks swapped", "measured", "looks swapped"]
    assert campaign.wells()["plate"].n_unique() == 1
    paste(said)
    assert states(campaign) == ["measured"] * 3
    assert error(campaign, lab) < 0.04
    assert campaign.add(files).change is None


def test_plates_with_the_same_controls_are_told_apart_by_predictions(campaign, run, monkeypatch):
    """As in rounds that version 0.1.0 planned."""
    controls = FreeLayout._controls
    monkeypatch.setattr(FreeLayout, "_controls", lambda self, _: controls(self, stream(0, "same")))
    campaign.add(run(campaign.plan()))
    plan = campaign.plan()
    added = campaign.add(run(plan, Faults(swapped=[(0, 1)])))
    one, other, _ = plan.plates["plate"]
    assert {(f.plate, f.other) for f in added.findings if f.holds} == {(one, other), (other, one)}
    page = campaign.report(jobs=1).read_text("utf-8")
    assert "Left out until that is settled" in page
    assert "Yes: the screen passes" not in page


def test_a_swap_across_rounds_whose_reads_come_one_by_one(campaign, run, lab, command, paste):
    plans = [campaign.plan(samples=1) for _ in range(2)]
    names = [plan.plates["plate"].item() for plan in plans]
    for plan, own, wrong in zip(plans, names, names[::-1], strict=True):
        read = run(plan)[1]
        read.write_text(read.read_text().replace(own, wrong))
        said = command("add", campaign.folder, read).out
        assert f"--move-to {own}" in said
        paste(said)
    assert states(campaign) == ["measured"] * 2
    assert error(campaign, lab) < 0.04


@pytest.mark.parametrize("share", [0.1, 0.6, 0.999])
def test_a_stopped_dispense_is_held_and_kept_only_at_its_real_doses(campaign, run, lab, share):
    plan = campaign.plan()
    campaign.add(run(plan, Faults(stopped_at=share)))
    picks = pl.read_csv(plan.folder / "pick_list.csv")
    lacking = set(picks[-int((1 - share) * len(picks)) :]["Destination Plate Barcode"])
    status = campaign.status()
    assert set(status.plates.filter(state="in doubt")["plate"]) == lacking
    assert status.next_step.kind in ("stopped-dispense", "not-dispensed")
    if share > 0.9:
        campaign.amend(*lacking, keep=True)
        assert states(campaign) == ["measured"] * 3
        assert error(campaign, lab) < 0.04


def test_a_report_of_the_rest_settles_it_and_a_plate_with_none_is_held(campaign, run, tmp_path):
    plan = campaign.plan()
    report, *reads = run(plan)
    lines, last = report.read_text().splitlines(True), plan.plates["plate"][-1]
    top = next(n for n, line in enumerate(lines) if "Actual Volume" in line) + 1
    rest = tmp_path / "rest.csv"
    rest.write_text("".join(["Run ID,99\n", lines[top - 1], *(x for x in lines if last in x)]))
    report.write_text("".join(line for line in lines if last not in line))
    added = campaign.add([report, *reads])
    assert [(f.plate, f.kind) for f in added.findings if f.holds] == [(last, "not-dispensed")]
    assert campaign.status().rounds["dispensed"].item() == 2
    campaign.add(rest)
    assert states(campaign) == ["measured"] * 3


def test_a_report_of_failures_alone_says_the_rest_went_well(campaign, run):
    report, *reads = run(campaign.plan(), Faults(skipped_transfers=2))
    report.write_text(report.read_text().partition("[DETAILS]")[0])
    campaign.add([report, *reads])
    assert states(campaign) == ["measured"] * 3


def test_a_second_run_is_a_double_dose_and_a_second_copy_is_not(campaign, run, lab, tmp_path):
    plan = campaign.plan()
    first, again, *reads = run(plan, Faults(dosed_twice=[1]))
    campaign.add([first, *reads])
    copy = tmp_path / "copy.csv"
    copy.write_text(first.read_text(), newline="\r\n")
    assert campaign.add(copy).change is None
    plate = plan.plates["plate"][1]
    campaign.amend(plate, keep=True)
    assert [f.kind for f in campaign.add(again).findings if f.holds] == ["double-dose"]
    campaign.amend(plate, keep=True)
    given = campaign.wells().filter(plate=plate)["dose1"].sum()
    assert given == pytest.approx(2 * plan.wells.filter(plate=plate)["dose1"].sum())
    assert error(campaign, lab) < 0.04
    copy.write_text(first.read_text().replace("Run ID,1", "Run ID,7"))
    campaign.add(copy)
    assert states(campaign) == ["in doubt"] * 3


@pytest.mark.parametrize(("name", "held"), [("LIBRARY7", True), ("Source[2]", False)])
def test_another_source_plate_is_caught(campaign, run, name, held):
    files = run(campaign.plan())
    files[0].write_text(files[0].read_text().replace("LIBRARY1", name))
    details = {one.detail for one in campaign.add(files).findings if one.holds}
    assert details == ({"the Echo drew from LIBRARY7 in place of LIBRARY1"} if held else set())


def timed(text, hours, form):
    """The simulated reader's grid at several times, with a signal that grows with the time."""
    lines = text.splitlines()
    plate = next(line.split("\t")[1] for line in lines if line.startswith("Barcode"))
    grid = [line.split("\t")[:-1] for line in lines[-16:]]
    if "{well}" in form:
        cells = [(f"{r[0]}{n}", int(x)) for r in grid for n, x in enumerate(r[1:], 1)]
        header, row = form.split("\n")
        rows = (row.format(plate=plate, well=w, h=h, x=x * h) for h in hours for w, x in cells)
        return "\n".join([header, *rows])
    columns = ",".join(map(str, range(1, 25)))
    return "\n".join(
        f"Barcode,{plate}\n{form.format(h=h, d=h // 24)}\n,{columns}\n"
        + "".join(",".join([r[0], *(str(int(x) * h) for x in r[1:])]) + "\n" for r in grid)
        for h in hours
    )


@pytest.mark.parametrize(
    "form",
    [
        "plate,well,time,signal\n{plate},{well},{h},{x}",
        "plate,well,Timepoint (h),signal\n{plate},{well},{h},{x}",
        "plate,well,duration,signal\n{plate},{well},{h} h,{x}",
        "plate,well,read,signal\n{plate},{well},{h},{x}",
        "Time,{h} h",
        "Lum {h}h",
        "Day {d}",
    ],
)
def test_the_read_at_the_exposure_is_the_one_used(campaign, run, sheet, form):
    text = run(campaign.plan(samples=1))[1].read_text()
    campaign.add(sheet(timed(text, [24, 72, 48], form)))
    first = int(text.splitlines()[-16].split("\t")[1])
    assert campaign.wells()["signal"][0] == 72 * first


def test_a_read_at_another_or_an_unknown_time_is_held(campaign, run, sheet, tmp_path):
    plan = campaign.plan(samples=2)
    _, one, other = run(plan)
    campaign.add(
        [one.rename(tmp_path / "plate_24h.txt"), sheet(timed(other.read_text(), [1, 2], "Lum"))]
    )
    assert states(campaign) == ["in doubt"] * 2
    campaign.add(run(plan)[1].rename(tmp_path / "plate_72h.txt"))
    campaign.amend(plan.plates["plate"][1], use_read=1)
    assert campaign.status().plates.select("state", "read").rows() == [
        ("measured", 2),
        ("measured", 1),
    ]


def test_a_dispense_can_be_settled_before_the_read_and_qc_still_applies(
    campaign, run, command, paste
):
    report, *reads = run(campaign.plan(), Faults(stopped_at=0.999, contaminated=[2]))
    assert (
        "doses that its transfer reports give"
        in paste(command("add", campaign.folder, report).out).out
    )
    campaign.add(reads)
    assert states(campaign) == ["measured", "measured", "failed"]
    assert "Its dispensing was accepted" in campaign.report(jobs=1).read_text("utf-8")


def test_a_drug_against_itself_is_no_double_dose(campaign, run):
    campaign.add(run(campaign.plan(confirm=["Drug-01+Drug-02"], ready="Tumour-1")))
    assert states(campaign) == ["measured"] * 2


def test_a_wrong_amendment_is_refused(campaign, run):
    plan = campaign.plan()
    one, other, _ = plan.plates["plate"]
    campaign.add(run(plan)[1])
    with pytest.raises(InputError, match=f"{other} has not been read"):
        campaign.amend(one, swap=other)
    with pytest.raises(InputError, match="other than"):
        campaign.amend(one, move_to=one)
