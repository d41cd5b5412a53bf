"""Liquid that can be made. The arithmetic here shares no code with the product."""

import math
import xml.etree.ElementTree as ElementTree
from collections import Counter, defaultdict
from fractions import Fraction
from itertools import combinations

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from isobole import InputError
from isobole.bench.dosing import Earlier, in_droplets
from isobole.bench.echo import labware
from isobole.bench.setup import Setup

MIXED = """drug,stock,solvent,doses
Ciprofloxacin,10 mg/mL,water,0.016; 0.03; 0.06; 0.125; 0.25; 0.5; 1 ug/mL
Rifampicin,10 mg/mL,DMSO,0.002; 0.004; 0.008; 0.016; 0.03; 0.06 ug/mL
Chloramphenicol,50 mg/mL,EtOH,1; 2; 4; 8; 16; 32; 64 ug/mL
IFN-alpha,1000000 IU/mL,PBS,10;100;1000 IU/ml
Faint,10 mM,DMSO,0.007; 0.3; 41 nM
"""
STOCKS = {"Ciprofloxacin": 1e4, "Rifampicin": 1e4, "Chloramphenicol": 5e4, "IFN-alpha": 1e6}
STOCKS |= {"Faint": 1e4, "Benzethonium chloride": 1e5}
ETHANOL = {"ethanol": {"plate_type": "384PP_ETOH"}}
LIMITS = {"DMSO": 0.5, "ethanol": 0.5, "water": 10, "PBS": 10}
LABWARE = {"384PP": (16, 24, 15, 65), "384LDV": (16, 24, 2.5, 12), "1536LDV": (32, 48, 2, 6)}


def place(well):
    letters = well.rstrip("0123456789")
    return ord(letters[-1]) - 64 + 26 * (len(letters) - 1), int(well[len(letters) :])


def mixed_tubes(steps):
    """Each tube's concentration and the µL left in it, after following the recipes in order."""
    strength = {(drug, 1.0): stock for drug, stock in STOCKS.items()}
    left = defaultdict(lambda: math.inf)
    for step in steps:
        take, added = float(step["take_ul"]), float(step["solvent_ul"])
        parent, own = ((step["drug"], float(step[n])) for n in ("from_dilution", "dilution"))
        assert min(take, added) >= 2
        left[parent] -= take
        strength[own], left[own] = strength[parent] * take / (take + added), take + added
    return strength, left


@pytest.mark.parametrize(
    ("dispenser", "options"),
    [
        ({}, {}),
        ({}, {"kind": "single-agents"}),
        ({}, {"confirm": ["Faint+IFN-alpha", "Chloramphenicol+Rifampicin"]}),
        ({}, {"layout": "stamped"}),
        ({"droplet_nl": 25}, {}),
        ({"dmso_plate_type": "384LDV_DMSO", "aqueous_plate_type": "384LDV_AQ_B2"}, {}),
        ({"dmso_plate_type": "1536LDV_DMSO", "source_wells": 1536}, {}),
    ],
)
def test_recipes_and_pick_list_alone_give_every_well(start, sheet, rows, dispenser, options):
    plan = start(drugs=sheet(MIXED), dispenser=dispenser, solvents=ETHANOL).plan(**options)
    strength, left = mixed_tubes(rows(plan.folder / "dilutions.csv"))
    holds, volume = {}, {}
    for source in rows(plan.folder / "source_plates.csv"):
        at = source["source_plate"], place(source["source_well"])
        tube = source["drug"], float(source["dilution"] or 0)
        holds[at] = source["drug"], strength[tube] if tube[1] else 0, source["solvent"]
        volume[at] = float(source["needed_ul"])
        left[tube] -= volume[at]
    assert min(left.values()) >= 0

    doses, solvents, types = defaultdict(Counter), defaultdict(Counter), defaultdict(set)
    for pick in rows(plan.folder / "pick_list.csv"):
        at = pick["Source Plate Barcode"], place(pick["Source Well"])
        well = pick["Destination Plate Barcode"], place(pick["Destination Well"])
        (drug, concentration, solvent), nl = holds[at], float(pick["Transfer Volume"])
        height, width, least, most = LABWARE[pick["Source Plate Type"].split("_")[0]]
        assert at[1][0] <= height
        assert at[1][1] <= width
        assert least - 1e-6 <= volume[at] - nl / 1000 < volume[at] <= most
        assert nl % dispenser.get("droplet_nl", 2.5) == 0
        volume[at] -= nl / 1000
        doses[well][drug] += concentration * nl / 50_000
        solvents[well][solvent] += nl / 500
        types[at[0]].add((pick["Source Plate Type"], solvent))
    assert {len(own) for own in types.values()} == {1}
    assert {name for own in types.values() for name, s in own if s == "ethanol"} == {"384PP_ETOH"}
    assert plan.solvents.keys() == LIMITS.keys()
    assert all(plan.solvents[name] <= limit for name, limit in LIMITS.items())
    for well in rows(plan.folder / "plate_map.csv"):
        at, wanted = (well["plate"], place(well["well"])), Counter()
        for n in "12":
            wanted[well[f"drug{n}"]] += float(well[f"dose{n}"])
        if well["role"] == "positive":
            wanted["Benzethonium chloride"] = 100
        assert dict(+doses[at]) == pytest.approx(dict(+wanted), rel=1e-3)
        assert solvents[at] == pytest.approx({} if well["role"] == "empty" else plan.solvents)


def fewest_by_search(needs, cap):
    """Try every set of the factors at which some dose is just within 10%, in exact arithmetic."""

    def works(need, factor):
        droplets = math.ceil(need * factor * Fraction(9, 10))
        return droplets <= min(cap, need * factor * Fraction(11, 10))

    needs = [need for need in needs if not works(need, 1)]
    ends = (
        n / (need * Fraction(side, 10))
        for need in needs
        for n in range(1, cap + 1)
        for side in (9, 11)
    )
    covers = {frozenset(need for need in needs if works(need, f)) for f in ends if f > 1}
    for count in range(len(needs) + 1):
        if any(set().union(*some) == set(needs) for some in combinations(covers, count)):
            return count
    return None


@settings(max_examples=60)
@given(
    st.lists(st.integers(-60, 4), min_size=1, max_size=7, unique=True), st.sampled_from([2.5, 25])
)
def test_no_drug_gets_more_dilutions_than_it_needs(steps, droplet):
    doses = sorted(float(f"{1.25**step:.2g}") for step in steps)
    doses = [d for d, below in zip(doses, [0, *doses], strict=False) if d > 1.26 * below]
    drug = {"stock": 1e4, "doses": doses, "unit": "µM", "lot": None, "solvent": "DMSO"}
    setup = Setup(dispenser={"droplet_nl": droplet})
    recipes = in_droplets([drug | {"drug": n} for n in "AB"], setup, Earlier()).recipes
    own = recipes.filter(drug="A")
    assert own["dose"].to_list() == pytest.approx(doses, rel=0.1 + 1e-6)
    needs = [Fraction(str(dose)) * 5 / Fraction(str(droplet)) for dose in doses]
    assert len(set(own["dilution"]) - {1}) == fewest_by_search(needs, int(125 / droplet))
    assert own["volume"].max() <= 125


def test_low_doses_take_little_solvent(start, sheet):
    drugs = sheet("drug,stock,doses\nA,10 mM,22.3 nM\nB,10 mM,2.23 nM\n")
    assert start(drugs=drugs).plan().solvents == {"DMSO": 0.1}  # The positive control needs that.
    no_killer = start("blank", drugs=drugs, controls={"positive_name": ""})
    assert no_killer.plan().solvents == {"DMSO": 0.01}


def test_a_running_campaign_keeps_its_level_and_its_doses(start, sheet):
    campaign = start(
        drugs=sheet("drug,stock,doses\nA,10 mM,20 uM\nB,10 mM,7; 23; 71 nM\nC,10 mM,1 uM\n")
    )
    first = campaign.plan(samples=1)
    campaign.retire(drug="A")
    campaign.add(
        drugs=sheet("drug,stock,doses\nB,10 mM,1.3; 7; 23; 71; 110 nM\nD,10 mM,1; 48 nM\n")
    )
    second = campaign.plan(samples=3)
    assert second.solvents == first.solvents
    doses = [set(p.wells.filter(drug1="B")["dose1"]) for p in (first, second)]
    assert doses[0] < doses[1]
    campaign.add(drugs=sheet("drug,stock,doses\nE,10 mM,40 uM\n"))
    assert "solvent-level" in [notice.kind for notice in campaign.plan().notices]


@pytest.mark.parametrize(
    ("rows", "settings", "message"),
    [
        (
            "A,2 mg/mL,ethanol,64 ug/mL,,,",
            {"solvents": ETHANOL},
            r"3.2% ethanol, and the limit is 0.5%",
        ),
        ("A,50 mg/mL,ethanol,1 ug/mL,,,", {}, "needs a calibration for ethanol"),
        ("A,1 mM,saline,1 uM,LIB,A2,", {}, "a plate has one type"),
        ("A,10 mM,DMSO,1 uM,LIB,A42,", {"dispenser": {"source_wells": 1536}}, "no A42 for A"),
        (
            "A,10 mM,DMSO,1 uM,LIB,A2,50",
            {"dispenser": {"dmso_plate_type": "384LDV_DMSO"}},
            "at most 12",
        ),
        (
            "A,10 mM,DMSO,1 uM,,,",
            {"dispenser": {"droplet_nl": 25, "stamp_nl": 110}, "rounds": {"layout": "stamped"}},
            "no whole number of 25 nL",
        ),
    ],
)
def test_what_cannot_be_made_is_refused(start, sheet, rows, settings, message):
    header = "drug,stock,solvent,doses,source_plate,source_well,volume_ul"
    campaign = start(drugs=sheet(f"{header}\n{rows}\nB,10 mM,DMSO,1 uM,LIB,A1,\n"), **settings)
    with pytest.raises(InputError, match=message):
        campaign.plan()
    assert len(campaign.status().history) == 1


def test_units_that_cannot_be_converted_stay_as_they_are(start, sheet):
    wells = start(drugs=sheet(MIXED), solvents=ETHANOL).plan().wells
    own = wells.filter(pl.col("drug2").is_null(), drug1="IFN-alpha")
    assert set(own["unit1"]) == {"IU/ml"}
    assert sorted(set(own["dose1"])) == pytest.approx([10, 100, 1000], rel=0.1)


def test_labware_is_within_an_instrument_s_own_list(shared_data):
    tree = ElementTree.parse(shared_data / "files" / "echo_labware" / "Labware_525.elwx")
    sources = [plate.attrib for plate in tree.iter("plateinfo") if plate.get("usage") == "SRC"]
    assert len(sources) == 12
    for listed in sources:
        own = labware("water", Setup(dispenser={"aqueous_plate_type": listed["platetype"]}))
        assert own.shape == (int(listed["rows"]), int(listed["cols"]))
        assert float(listed["minwellvol"]) <= own.dead < own.full <= float(listed["maxwellvol"])
