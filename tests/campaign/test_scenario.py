"""A campaign from week 0 to week 12, through the command alone."""

import re
import shutil

import polars as pl
import pytest

from isobole import Campaign, SimulatedLab
from isobole.simulation.bench import Bench, Faults, drug_sheet, sample_sheet

LAB = SimulatedLab(drugs=18, samples=5, controls=1, synergies=3, seed=11)
LATE_DRUGS = sorted({LAB.synergies[0][0], *LAB.drugs[-2:]})
LATE_SAMPLES = ["Tumour-3", "Tumour-4"]


class Facility:
    def __init__(self, command, folder):
        self.command, self.folder, self.campaign = command, folder, folder / "screen"
        self.bench, self.rounds = Bench(LAB), 0

    def do(self, verb, *options, status=0):
        outcome = self.command(verb, self.campaign, *options)
        assert outcome.status == status, outcome.err
        return outcome.out + outcome.err

    def plan(self, *options):
        self.do("plan", "--jobs", 1, *options)
        self.rounds += 1
        return self.campaign / "rounds" / f"round-{self.rounds:02}"

    def run(self, planned, faults=None):
        self.bench.run(planned, self.folder / planned.name, faults)
        return self.folder / planned.name

    def sheet(self, name, table):
        table.write_csv(self.folder / name)
        return self.folder / name

    @property
    def states(self):
        return dict(Campaign(self.campaign).status().plates.select("plate", "state").rows())

    @property
    def wells(self):
        self.do("convert", "-o", self.folder / "wells.parquet")
        return pl.read_parquet(self.folder / "wells.parquet")


def barcodes(planned):
    return pl.read_csv(planned / "barcodes.csv")["plate"].to_list()


def plate_map(planned):
    return pl.read_csv(planned / "plate_map.csv", infer_schema_length=None)


def test_a_campaign_week_by_week(command, tmp_path, conditions):
    facility = Facility(command, tmp_path)
    register(facility)
    set_up_the_assay(facility)
    first_reads(facility)
    failures_and_overlapping_rounds(facility, conditions)
    late_additions(facility)
    confirm_and_hand_over(facility)


def register(facility):
    drugs = drug_sheet(LAB).filter(~pl.col("drug").is_in(LATE_DRUGS))
    drugs = pl.concat([drugs, drugs[:1].with_columns(pl.col("drug").str.to_lowercase() + " ")])
    samples = sample_sheet(LAB).filter(~pl.col("sample").is_in(LATE_SAMPLES))
    facility.do("init", "--templates")
    settings = facility.campaign / "settings.toml"
    text = settings.read_text("utf-8").replace("plates_per_sample = 3", "plates_per_sample = 1")
    settings.write_text(text.replace('goal = "hits"', 'goal = "map"'), "utf-8")
    sheets = facility.sheet("drugs.csv", drugs), facility.sheet("samples.csv", samples)
    said = facility.do("init", "--drugs", sheets[0], "--samples", sheets[1])
    assert f"Added {len(LAB.drugs) - len(LATE_DRUGS)} drugs" in said
    assert f"as {drugs['drug'][0]!r}" in said


def set_up_the_assay(facility):
    day_zero = facility.plan("--kind", "day-0", "--ready", "Tumour-1")
    vehicle = facility.plan("--kind", "vehicle", "--ready", "Tumour-1")
    facility.do("add", facility.run(day_zero), facility.run(vehicle))
    assert set(facility.wells["plate"]) == set(barcodes(vehicle))
    facility.do("qc", "-o", facility.folder / "qc")
    assert pl.read_csv(facility.folder / "qc" / "plates.csv")["z_prime"].item() > 0.5

    facility.do("add", facility.run(facility.plan("--kind", "single-agents")))
    facility.do("doses")
    assert len(pl.read_csv(facility.campaign / "ic50.csv")) == 3 * (
        len(LAB.drugs) - len(LATE_DRUGS)
    )


def first_reads(facility):
    planned = facility.plan()
    copied, turned, nameless = barcodes(planned)
    faults = Faults(
        skipped_transfers=11,
        duplicated=[0],
        read_again=[0],
        rotated=[1],
        no_barcode=[2],
        overflow=[2],
    )
    files = facility.run(planned, faults)
    refusal = facility.do("add", files, status=2)
    assert "plate-3" in refusal
    assert facility.states[copied] == "pending"

    said = facility.do("add", files, "--plate", f"{planned.name}-plate-3.txt={nameless}")
    assert "11 of" in said
    assert f"{turned} --rotate" in said
    assert turned not in facility.wells["plate"]
    facility.do("amend", turned, "--rotate")
    wells = facility.wells
    assert "Nothing changed" in facility.do("add", files)
    assert facility.wells.equals(wells)

    own = wells.join(plate_map(planned), ["plate", "well"], suffix="_planned")
    assert len(own) == 3 * 384
    assert own.filter(plate=nameless)["viability"].null_count() >= 4
    drugs_given = own["drug1"].count() + own["drug2"].count()
    assert drugs_given == own["drug1_planned"].count() + own["drug2_planned"].count() - 11
    treated = own.filter(role="treated").drop_nulls("viability")
    errors = treated.select("plate", error=(pl.col("viability") - LAB.viability(treated)).abs())
    assert errors.group_by("plate").median()["error"].max() < 0.04


def failures_and_overlapping_rounds(facility, conditions):
    one, other = facility.plan(), facility.plan("--ban", "Drug-03+Drug-04")
    assert not conditions(plate_map(one)) & conditions(plate_map(other))
    read = facility.wells.drop_nulls("viability")  # A well that overflowed may be planned again.
    assert not conditions(plate_map(one)) & conditions(read)
    striped, contaminated, _ = barcodes(one)
    facility.do("cancel", barcodes(other)[2])
    said = facility.do("add", facility.run(one, Faults(stripes={0: "G"}, contaminated=[1])))
    assert f"--plate {striped} --row G" in said
    assert facility.states[contaminated] == "failed"
    facility.do("add", facility.run(other, Faults(not_run=[2])))

    facility.do("report", "--jobs", 1)
    assert "The best by synergy" in facility.do("status")
    said = facility.do("exclude", "--plate", striped, "--row", "G", "--reason", "blocked tip")
    status = facility.do("status")
    assert "The best by" not in status
    assert "out of date" in status
    facility.do("exclude", "--undo", re.search(r"change (\d+)", said)[1])
    assert "The best by synergy" in facility.do("status")
    facility.do("exclude", "--plate", striped, "--row", "G", "--reason", "blocked tip")
    assert not facility.wells.filter(plate=striped)["well"].str.starts_with("G").any()


def late_additions(facility):
    planted = {drug for pair in LAB.synergies for drug in pair}
    run_out = next(drug for drug in LAB.drugs if drug not in planted)
    facility.do("retire", "--drug", run_out)
    drugs = facility.sheet("drugs.csv", drug_sheet(LAB))
    facility.do(
        "add", "--drugs", drugs, "--samples", facility.sheet("samples.csv", sample_sheet(LAB))
    )
    moved = facility.folder / "moved"
    shutil.move(facility.campaign, moved)
    facility.campaign = moved

    planned = facility.plan("--samples", 3)
    wells = plate_map(planned)
    assert run_out not in {*wells["drug1"], *wells["drug2"]}
    singles = wells.filter(purpose="single agent").group_by("sample").len()
    assert {s for s, n in singles.rows() if n == 3 * (len(LAB.drugs) - 1)} == set(LATE_SAMPLES)
    facility.do("add", facility.run(planned))
    facility.do("add", facility.run(facility.plan("--samples", 5, "--strategy", "hits")))


def confirm_and_hand_over(facility):
    status = Campaign(facility.campaign).status()
    last = status.accuracy.row(-1, named=True)
    assert last["r2"] > max(0.7, last["baseline_r2"])
    assert status.accuracy["coverage"].mean() == pytest.approx(0.9, abs=0.06)

    planned = facility.plan("--confirm-top", 4, "--ready", "Tumour-1,Normal-1")
    assert plate_map(planned)["batch"].n_unique() == 2
    facility.do("add", facility.run(planned))
    facility.do("report", "--method", "scores", "--jobs", 1)
    for name in ("report.html", "results.xlsx"):
        assert (facility.campaign / name).stat().st_size > 10_000
    confirmed = pl.read_csv(facility.campaign / "confirmation.csv").filter(sample="Tumour-1")
    pairs = confirmed.sort("bliss", descending=True).select("drug1", "drug2").rows()
    assert set(LAB.synergies) <= set(pairs)
    # The planted pairs' true scores are 3, 7 and 14 points, and a matrix's noise is about 3.
    assert pairs[0] in LAB.synergies
    assert confirmed["bliss"].max() == pytest.approx(14, abs=7)

    facility.do("hits", "--by", "synergy", "-o", facility.folder / "hits.csv", "--jobs", 1)
    for hits in (facility.campaign / "hits.csv", facility.folder / "hits.csv"):
        assert set(pl.read_csv(hits)[:3].select("drug1", "drug2").rows()) == set(LAB.synergies)
