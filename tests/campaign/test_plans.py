import csv
from collections import Counter, defaultdict

import polars as pl
import pytest

from isobole import InputError
from isobole.simulation.bench import drug_sheet

AWKWARD = """Compound,Stock,Solvent,Doses,Source plate,Source well,Lot
Trametinib,10 mM,DMSO,0.3; 3; 30 nM,0012,A1,L1
Cisplatin,3.3 mM,saline,"1, 10, 100 μM",0013,A1;A2;A3;A4;A5;A6,L2
Cetuximab,5 mg/mL,PBS,1; 10 µg/mL,,,
"Odd, ""quoted"" <b>",20 mM,dmso,0.07; 0.7; 17 uM,0012,B1;B2,
A+B,1 mM,,0.11; 1.3 uM,,,
"""


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def rebuilt(pick_list):
    """Each well's doses and percent DMSO, by arithmetic on the pick list and nothing else."""
    doses, dmso = defaultdict(Counter), Counter()
    for row in rows(pick_list):
        name = row["Destination Well"]
        letters = name.rstrip("0123456789")
        well = row["Destination Plate Barcode"], f"{letters}{int(name[len(letters) :]):02}"
        share = float(row["Transfer Volume"]) / 1000 / float(row["Assay Volume uL"])
        dmso[well] += 100 * share * (row["Solvent"] == "DMSO")
        if row["Source Concentration"]:
            drug = row["Sample Name"], row["Concentration Unit"]
            doses[well][drug] += share * float(row["Source Concentration"])
    return doses, dmso


@pytest.fixture
def awkward(tmp_path):
    (tmp_path / "awkward.csv").write_text(AWKWARD, "utf-8")
    return tmp_path / "awkward.csv"


@pytest.mark.parametrize(
    ("settings", "options"),
    [
        ({}, {}),
        ({"dispenser": {"droplet_nl": 25}, "plate": {"edge": 2}}, {}),
        ({"plate": {"wells": 96, "volume_ul": 100}}, {"confirm": ["A+B+Cisplatin"]}),
        ({"plate": {"wells": 1536, "volume_ul": 8}}, {"kind": "single-agents"}),
    ],
)
def test_the_pick_list_alone_gives_the_plate_map(start, awkward, settings, options):
    campaign = start(drugs=awkward, **settings)
    plan = campaign.plan(**options)
    doses, dmso = rebuilt(plan.folder / "pick_list.csv")
    used = [well for well in rows(plan.folder / "plate_map.csv") if well["role"] != "empty"]
    assert set(dmso) == {(well["plate"], well["well"]) for well in used}
    for well in used:
        place, wanted = (well["plate"], well["well"]), Counter()
        for n in "12":
            if well[f"drug{n}"]:
                wanted[well[f"drug{n}"], well[f"unit{n}"].replace("µ", "u")] += float(
                    well[f"dose{n}"]
                )
        if well["role"] == "positive":
            assert doses[place] == {("Benzethonium chloride", "uM"): pytest.approx(100, rel=0.1)}
        else:
            assert dict(doses[place]) == pytest.approx(dict(wanted), rel=1e-9)
        assert dmso[place] == pytest.approx(float(well["dmso_percent"]))
    assert max(dmso.values()) == pytest.approx(min(dmso.values()))
    assert max(dmso.values()) <= 0.5

    picks = rows(plan.folder / "pick_list.csv")
    droplet = settings.get("dispenser", {}).get("droplet_nl", 2.5)
    assert all(0 < float(p["Transfer Volume"]) <= 500 for p in picks)
    assert all(float(p["Transfer Volume"]) % droplet == 0 for p in picks)
    drawn, held = Counter(), defaultdict(set)
    for pick in picks:
        source = pick["Source Plate Barcode"], pick["Source Well"]
        drawn[source] += float(pick["Transfer Volume"])
        held[source].add((pick["Sample Name"], pick["Source Concentration"]))
    assert max(drawn.values()) <= 35_000
    assert all(len(liquids) == 1 for liquids in held.values())
    assert sum(len(rows(file)) for file in (plan.folder / "by_plate").iterdir()) == len(picks)


def test_achieved_doses_are_near_those_asked_for(start, awkward):
    wells = start(drugs=awkward).plan().wells.filter(purpose="single agent")
    for drug, asked in {"Trametinib": [3e-4, 3e-3, 0.03], "Cetuximab": [1, 10]}.items():
        assert sorted(set(wells.filter(drug1=drug)["dose1"])) == pytest.approx(asked, rel=0.1)


@pytest.mark.parametrize(("size", "edge"), [(96, 0), (384, 0), (384, 2), (1536, 1)])
def test_controls_are_spread_and_face_no_other(start, size, edge):
    wells = start(plate={"wells": size, "edge": edge}).plan(samples=1).wells
    height, width = wells.select(pl.max("row"), pl.max("column")).row(0)
    controls = wells.filter(pl.col("role").is_in(["negative", "positive"]))
    places = set(controls.select("row", "column").rows())
    assert not places & {(height + 1 - row, width + 1 - column) for row, column in places}
    quarters = controls.select("role", pl.col("row") > height / 2, pl.col("column") > width / 2)
    assert quarters.n_unique() == 8
    used = wells.filter(pl.col("role") != "empty")
    assert used["row"].min() > edge
    assert used["column"].max() <= width - edge


def test_rounds_never_repeat_and_run_out_cleanly(start, lab, conditions):
    campaign = start(drugs=drug_sheet(lab, lab.drugs[:11]), rounds={"samples": 3})
    first, second = campaign.plan(), campaign.plan()
    assert not conditions(first.wells) & conditions(second.wells)
    assert len(conditions(first.wells) | conditions(second.wells)) == 3 * 55 * 9
    references = [set(p.wells.filter(purpose="reference")["drug1"]) for p in (first, second)]
    assert references[0] == references[1]
    assert campaign.status().conditions == {"measured": 0, "pending": 1485, "candidates": 0}
    with pytest.raises(InputError, match="nothing left"):
        campaign.plan()
    campaign.cancel(round=2)
    assert conditions(campaign.plan().wells) == conditions(second.wells)


@pytest.mark.parametrize("layout", ["free", "stamped"])
def test_forced_and_banned_pairs(start, layout):
    campaign = start(rounds={"banned": [["drug-05", "Drug-06"]], "layout": layout})
    wells = campaign.plan(
        force=["Drug-02+Drug-01"],
        ban=[("Drug-03", "Drug-04")],
        ready="Tumour-2",
        plates_per_sample=9,
    ).wells.drop_nulls("drug2")
    pairs = Counter(
        frozenset(p[:2]) for p in wells.select("drug1", "drug2", "dose1", "dose2").unique().rows()
    )
    assert set(wells["sample"]) == {"Tumour-2"}
    assert pairs[frozenset(["Drug-01", "Drug-02"])] >= 9
    assert not pairs[frozenset(["Drug-03", "Drug-04"])]
    assert not pairs[frozenset(["Drug-05", "Drug-06"])]
    assert len(pairs) > 80


def test_a_stamped_plate_is_rows_crossed_with_columns(start, run):
    campaign = start()
    plan = campaign.plan(layout="stamped", replicates=2, samples=1)
    one, copy = plan.wells.partition_by("plate")
    assert one.drop("plate", "replicate").equals(copy.drop("plate", "replicate"))
    counts = dict(one.group_by(pl.coalesce("purpose", "role")).len().rows())
    assert counts == {"chosen": 315, "single agent": 36, "negative": 15, "positive": 15, "empty": 3}
    crossed = one.filter(purpose="chosen")
    assert crossed.n_unique(["row", "drug1", "dose1"]) == 15
    assert crossed.n_unique(["column", "drug2", "dose2"]) == 21
    assert plan.plates["source_plates"].to_list() == ["R01-COLUMNS1; R01-ROWS1"] * 2
    doses, dmso = rebuilt(plan.folder / "pick_list.csv")
    for well in crossed.iter_rows(named=True):
        place = well["plate"], well["well"]
        assert sum(doses[place].values()) == pytest.approx(well["dose1"] + well["dose2"])
    assert list(dmso.values()) == pytest.approx([0.4] * 2 * 381)
    assert campaign.add(run(plan)).plates["state"].to_list() == ["measured"] * 2


def test_confirmation_has_whole_matrices_on_two_days_and_a_sham(start):
    wells = start().plan(confirm=["Drug-01+Drug-02", "Drug-03+Drug-04"], ready="Tumour-1").wells
    sizes = wells.filter(purpose="matrix").group_by("batch", "plate", "block").len()
    assert sizes["len"].to_list() == [35] * 4
    sham = wells.filter(purpose="sham").drop_nulls("drug2")
    assert set(sham["drug1"]) == set(sham["drug2"]) == {"Drug-01"}


def test_the_same_seed_gives_the_same_round(start):
    plans = [start(name).plan(seed=seed) for name, seed in (("a", 1), ("b", 1), ("c", 2))]
    files = [(plan.folder / "pick_list.csv").read_bytes() for plan in plans]
    assert files[0] == files[1] != files[2]


def test_own_barcodes_keep_their_zeros(start, run, command, tmp_path):
    campaign = start()
    (tmp_path / "labels.csv").write_text("Barcode\n00017\n00018\n00019\n")
    assert command("plan", campaign.folder, "--barcodes", tmp_path / "labels.csv").status == 0
    plan = campaign.plan(barcodes=["00018", "00019"], samples=1)
    assert campaign.add(run(plan)).plates["plate"].to_list() == ["00019"]
    with pytest.raises(InputError, match="formula"):
        campaign.plan(barcodes=["=1+1", "x"])


def test_too_much_dmso_is_refused_before_anything_is_written(start, lab):
    campaign = start(drugs=drug_sheet(lab).with_columns(stock=pl.lit("2 mM")))
    with pytest.raises(InputError, match=r"DMSO, and the limit is 0.5%: Drug-"):
        campaign.plan()
    assert not (campaign.folder / "rounds").exists()
    assert campaign.plan(kind="single-agents").round == 1


def test_source_wells_run_dry_over_rounds_and_can_be_refilled(start, lab):
    def plan_until_dry():
        for _ in range(3):
            campaign.plan(samples=1)

    campaign = start(drugs=drug_sheet(lab).with_columns(volume_ul=15.7))
    campaign.plan(samples=1)
    with pytest.raises(InputError, match="run dry"):
        plan_until_dry()
    campaign.add(refilled="all")
    campaign.plan(samples=1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--ready", "Tumor-1"], "Did you mean Tumour-1"),
        (["--force", "Drug-01"], "A+B"),
        (["--force", "Drug-01+Drug-02", "--ban", "Drug-02+Drug-01"], "is banned"),
        (["--samples", 9], "3 are ready"),
        (["--plates-per-sample", 0], "at least 1"),
        (["--confirm-top", 3], "No combination is measured"),
        (["--strategy", "best"], "no strategy"),
    ],
)
def test_mistakes_are_named(start, command, options, message):
    outcome = command("plan", start().folder, *options)
    assert outcome.status == 2
    assert message in outcome.err


def test_duplicate_with_another_number_of_replicates_is_refused(start, command):
    campaign = start()
    refused = command("plan", campaign.folder, "--duplicate", "--replicates", 3)
    assert (refused.status, "only one" in refused.err) == (2, True)
    assert command("plan", campaign.folder, "--duplicate").status == 0
    assert len(campaign.status().plates) == 4
