"""A campaign's page against `status` and the bench files, number for number."""

import polars as pl
import pytest

import isobole
from isobole import Campaign, SimulatedLab
from isobole.reporting.blocks import address
from isobole.simulation.bench import Bench, Faults, drug_sheet, sample_sheet

CELLS = "rows => rows.map((row) => [...row.cells].map((cell) => cell.textContent.trim()))"


@pytest.fixture(scope="module")
def troubled(tmp_path_factory):
    """Two rounds with accidents, one of them unsettled, and a third that has lost a drug."""
    folder, lab = tmp_path_factory.mktemp("troubled"), SimulatedLab(drugs=16, samples=3, seed=5)
    doses = [
        "; ".join(f"{1000 * dose:g}" for dose in lab.doses[drug]) + " nM" for drug in lab.drugs
    ]
    rounds = {"model": "bliss", "strategy": "random", "samples": 3, "plates_per_sample": 1}
    campaign = Campaign.init(
        folder / "campaign",
        drugs=drug_sheet(lab).with_columns(doses=pl.Series(doses)),
        samples=sample_sheet(lab),
        settings={"rounds": rounds | {"rank_by": "selectivity"}},
    )
    bench = Bench(lab)
    for faults in (
        Faults(skipped_transfers=5, read_again=[1], rotated=[2]),
        Faults(stripes={0: "F"}, rotated=[2]),
    ):
        plan = campaign.plan(jobs=1)
        campaign.add(bench.run(plan.folder, folder / plan.folder.name, faults))
        if faults.read_again:
            campaign.amend(campaign.status().plates["plate"][2], rotate=True)
    plates = campaign.status().plates["plate"]
    campaign.exclude(plate=plates[3], row="F", reason="a <b>blocked</b> tip")
    campaign.exclude(plate=plates[4], reason="dropped on the floor")
    plan = campaign.plan(jobs=1)
    lost = pl.read_csv(plan.folder / "plate_map.csv")["drug2"].drop_nulls()[0]
    campaign.exclude(drug=lost, round=3, reason="precipitated")
    return campaign, campaign.report(folder / "out", jobs=1), plan.folder


def test_the_page_lists_every_accident_with_its_reason(troubled, words, open_page):
    campaign, report, _ = troubled
    plates, text = campaign.status().plates["plate"], words(report)
    assert "No fault was found" not in text
    assert all(
        line in text for line in str(isobole.qc(campaign.folder, jobs=1).verdict).splitlines()
    )
    assert "1 plate waits for a decision" in text
    page = open_page(report)
    log = [" | ".join(row) for row in page.locator("#log tbody tr").evaluate_all(CELLS)]
    methods = page.inner_text(".methods")
    for kind, plate, what in [
        ("finding", plates[1], "It was read 2 times"),
        ("amendment", plates[2], "It was read turned by 180 degrees"),
        ("finding", plates[3], "It has a stripe in row F"),
        ("exclusion", plates[3], "A <b>blocked</b> tip"),
        ("exclusion", plates[4], "Dropped on the floor"),
        ("finding", plates[5], "Its read fits when turned"),
    ]:
        assert any(line.startswith(f"{kind} | {plate} | {what}") for line in log), what
        assert f"{plate}: {what}" in methods
    short = [line.split(" | ")[2] for line in log if "fell short" in line]
    assert sum(int(what.split()[0]) for what in short) == 5
    excluded = [line.split(" | ")[3] for line in log if line.startswith("exclusion")]
    assert (
        sum(int(what.split()[0]) for what in excluded)
        == campaign.status().exclusions["wells"].sum()
    )

    page.locator(f"#log a:text('{plates[4]}')").dispatch_event("click")
    page.wait_for_selector("#plate .warning:has-text('It is excluded: dropped on the floor')")
    assert page.locator("[data-chart=plate]").is_visible()


def test_the_page_agrees_with_status(troubled, words, open_page):
    campaign, report, _ = troubled
    status, page = campaign.status(), open_page(report, "#hit-table?hit.rows=50")
    states = {
        "measured": ("passed", "flagged"),
        "looks rotated": ("held",),
        "excluded": ("excluded",),
    }
    rows = page.locator("#plate-table .listing:not(.wells) tbody tr").evaluate_all(CELLS)
    shown, read = {row[0]: row for row in rows}, status.plates.filter(pl.col("state") != "pending")
    assert set(shown) == set(read["plate"])
    for plate in read.iter_rows(named=True):
        _, sample, number, _, state, z_prime, *_ = shown[plate["plate"]]
        assert (sample, int(number)) == (plate["sample"], plate["round"])
        assert state in states[plate["state"]]
        assert z_prime.replace("−", "-") == (
            "" if plate["z_prime"] is None else f"{plate['z_prime']:.2f}"
        )

    rows = page.locator("#hit-table .listing:not(.wells) tbody tr").evaluate_all(CELLS)
    for row, hit in zip(rows, status.hits.iter_rows(named=True), strict=True):
        assert row[:2] == [str(hit["rank"]), f"{hit['drug1']} + {hit['drug2']}"]
        first, unit, _, second, _ = row[2].split()
        assert unit == "nM"
        assert [float(first), float(second)] == pytest.approx(
            [1000 * hit[f"dose{n}"] for n in "12"], 0.006
        )
        score = [float(word) for word in row[3].replace("−", "-").split() if word != "to"]
        assert score == pytest.approx(
            [100 * hit[n] for n in ("score", "lower", "upper")], abs=0.051
        )
    text = " ".join(words(report).split())
    for line in (*status.progress, *(step.text for step in status.advice)):
        assert " ".join(line.split()) in text
    assert "less the share that it kills of the most sensitive control" in text
    assert "threshold of 20 points" in text
    assert isobole.figure(report, "accuracy")[:, -1].to_list() == pytest.approx(
        status.accuracy["r2"].to_list(), abs=6e-4
    )


def test_the_next_round_is_what_the_bench_files_say(troubled, open_page, drawn):
    campaign, report, folder = troubled
    pending = campaign.status().plates.filter(state="pending")
    titles = [f"{plate}: {sample}" for plate, sample in pending["plate", "sample"].rows()]
    page = open_page(report, address("planned", titles[0]))
    assert page.locator("#planned option").all_inner_texts() == titles
    plate = pending["plate"][0]
    held = drawn(page, "next_plate").locator(".plot").evaluate("plot => plot.data[0].text")
    shown = {
        f"{chr(ord('A') + row)}{column + 1:02}": text.replace("<br>", "")
        for row, texts in enumerate(held)
        for column, text in enumerate(texts)
        if text != "Empty"
    }
    wells = pl.read_csv(folder / "plate_map.csv").filter(pl.col("role") != "empty", plate=plate)
    assert set(shown) == set(wells["well"])
    picks = pl.read_csv(folder / "pick_list.csv").filter(
        pl.col("Destination Plate Barcode") == plate
    )
    assert {f"{well[0]}{int(well[1:]):02}" for well in picks["Destination Well"]} <= set(shown)
    for well in wells.drop_nulls("drug2").iter_rows(named=True):
        first, dose1, _, _, second, dose2, unit = shown[well["well"]].split()[1:]
        assert (first, second, unit) == (well["drug1"], well["drug2"], "nM")
        assert [float(dose1), float(dose2)] == pytest.approx(
            [1000 * well[f"dose{n}"] for n in "12"], 0.006
        )
    assert not (folder / "pick_list.csv").read_bytes().startswith(b"\xef\xbb\xbf")
