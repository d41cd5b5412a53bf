"""Each dispenser's files, followed to the letter. This shares no code with the product."""

import csv
import math
import re
import xml.etree.ElementTree as ElementTree
from collections import Counter, defaultdict
from html.parser import HTMLParser
from pathlib import Path

import polars as pl
import pytest

from isobole import InputError
from isobole.simulation.bench import Bench, Faults

DRUGS = """drug,stock,solvent,doses
Alpha,10 mM,DMSO,0.1; 0.3; 1; 3; 10 uM
"Beta, <b>",10 mM,DMSO,0.007; 0.3; 41 nM
Gamma,2 mM,DMSO,10; 20; 40; 80 nM
Delta,10 mg/mL,DMSO,0.002; 0.004; 0.008; 0.016; 0.03; 0.06 ug/mL
Epsilon,50 mM,DMSO,1; 10; 100 uM
IFN,1000000 IU/mL,PBS + Tween 20,10; 100; 1000 IU/mL
"""
WATER, KILLER = "PBS + Tween 20", "Benzethonium chloride"
STOCKS = {"Alpha": 1e4, "Beta, <b>": 1e4, "Gamma": 2e3, "Delta": 1e4, "Epsilon": 5e4, "IFN": 1e6}
STOCKS[KILLER] = 1e5
ROUNDS = [
    {},
    {"kind": "single-agents"},
    {"kind": "vehicle"},
    {"confirm": ["Alpha+IFN", "Gamma+Epsilon", "Delta+Beta, <b>"], "ready": "Tumour-1"},
]
PLATES = [{"wells": 96, "volume_ul": 100}, {"wells": 384}]
EXAMPLES = Path(__file__).parents[3] / "shared/data/files"


def place(well):
    return ord(well[0]) - 65, int(well[1:]) - 1


def solvent_of(drug):
    return WATER if drug in ("IFN", WATER) else "DMSO"


def tubes_of(folder, rows):
    """Each tube's concentration by its label, and the µL left in it, from the recipes alone."""
    strength, left = dict(STOCKS), defaultdict(lambda: math.inf)
    for step in rows(folder / "dilutions.csv"):
        words = r"(.+) (1:\S+): add (\S+) µL of (.+) to (\S+) µL of (.+)\."
        drug, factor, take, origin, added, solvent = re.fullmatch(
            words, step["instruction"]
        ).groups()
        take, added, own = float(take), float(added), f"{drug} {factor}"
        parent = drug if origin == "the stock" else f"{drug} {origin}"
        assert min(take, added) >= 2
        assert solvent == solvent_of(drug)
        left[parent] -= take
        strength[own], left[own] = strength[parent] * take / (take + added), take + added
    return strength, left


def assert_is_the_map(found, plan, rows, total_nl, *, slack_nl=1e-3, within=2e-3):
    """`found` has each well's drugs as doses, and its solvents in nL."""
    mapped = [row for row in rows(plan.folder / "plate_map.csv") if row["role"] != "empty"]
    assert set(found) == {(row["plate"], place(row["well"])) for row in mapped}
    levels = defaultdict(list)
    for row in mapped:
        own, meant = found[row["plate"], place(row["well"])], Counter()
        for slot in "12":
            meant[row[f"drug{slot}"]] += float(row[f"dose{slot}"])
        meant[KILLER] = 100 * (row["role"] == "positive")
        doses = {name: dose for name, dose in own.items() if name in STOCKS and dose}
        assert doses == pytest.approx(dict(+meant), rel=within)
        assert 100 * own["DMSO"] / total_nl == pytest.approx(float(row["dmso_percent"]), rel=within)
        assert own["DMSO"] <= 0.005 * total_nl * (1 + within)
        levels["DMSO"].append(own["DMSO"])
        levels[row["plate"]].append(own[WATER])
    for own in levels.values():
        assert max(own) - min(own) <= slack_nl + within * max(own)


def planned(start, sheet, kind, plate, options, **dispenser):
    campaign = start(drugs=sheet(DRUGS), plate=plate, dispenser={"kind": kind, **dispenser})
    return campaign, campaign.plan(**options)


def run_hpdd(path, strength):
    """Each dispense as `plate, place, fluid, nL`, and each plate's medium in nL."""
    root, dispenses, media = ElementTree.parse(path).getroot(), [], {}
    fluids = {fluid.get("ID"): fluid for fluid in root.find("Fluids")}
    assert len({fluid.findtext("Name") for fluid in fluids.values()}) == len(fluids)
    for number, plate in enumerate(root.find("Plates")):
        name, shares = plate.findtext("Name"), defaultdict(lambda: defaultdict(dict))
        for well in plate.find("Wells"):
            for given in well:
                fluid = fluids[given.get("ID")]
                stock = float(fluid.findtext("Concentration"))
                scale = 1000 if fluid.findtext("ConcentrationUnit") == "ng_mL" else 1
                label = fluid.findtext("Name")
                assert stock / scale == pytest.approx(strength[label.replace(" - ", " ")], rel=2e-3)
                at = int(well.get("Row")), int(well.get("Col"))
                shares[fluid.findtext("ClassID")][at][label] = float(given.text) / stock
        most = {
            kind: max(sum(own.values()) for own in wells.values()) for kind, wells in shares.items()
        }
        media[name] = float(plate.findtext("AssayVolume"))
        total = media[name] / (1 - sum(most.values()))
        for backfill in root.find("Backfills"):
            kind = backfill.get("ClassID")
            assert backfill.get("Type") == "ToMaxVolume"
            for well in (w for w in backfill.find("Wells") if w.get("P") == str(number)):
                at = int(well.get("R")), int(well.get("C"))
                own = shares[kind][at]
                dispenses += [(name, at, label, share * total) for label, share in own.items()]
                if (rest := (most[kind] - sum(own.values())) * total) >= 1 - 1e-6:
                    dispenses.append((name, at, {"0": "DMSO", "1": WATER}[kind], rest))
    return dispenses, media


@pytest.mark.parametrize(
    ("plate", "options"),
    [*zip(PLATES * 2, ROUNDS, strict=True), (PLATES[1], {"plates_per_sample": 3})],
)
def test_a_d300e_protocol_gives_the_plate_map(start, sheet, rows, plate, options):
    _, plan = planned(start, sheet, "d300e", plate, options)
    strength, left = tubes_of(plan.folder, rows)
    found, total = defaultdict(Counter), 1000 * plate.get("volume_ul", 50)
    loads, every = rows(plan.folder / "cassettes.csv"), []
    for path in plan.folder.glob("*.hpdd"):
        dispenses, media = run_hpdd(path, strength)
        every += dispenses
        used = defaultdict(list)
        for name, at, label, nl in dispenses:
            drug = label.partition(" - ")[0]
            found[name, at][solvent_of(drug)] += nl
            used[label if drug in STOCKS else f"{label} normalization"].append(nl)
            if drug in STOCKS:
                found[name, at][drug] += strength[label.replace(" - ", " ")] * nl / total
                fine, coarse = (0.011, 0.56) if drug == "IFN" else (0.02, 0.4)
                is_whole = any(
                    abs(nl / step - round(nl / step)) < 0.01 for step in (fine, coarse)[nl > 3.7 :]
                )
                assert is_whole or options.get("confirm")  # A sham adds two volumes up.
                assert fine - 1e-6 <= nl <= 10_000
        assert len(media) <= (4 if "IFN" in "".join(used) else 32)
        for name, medium in media.items():
            fullest = max(own["DMSO"] + own[WATER] for (p, _), own in found.items() if p == name)
            assert medium + fullest == pytest.approx(total, abs=1)
        heads = {load["fluid"]: load for load in loads if load["protocol"] == path.name}
        assert heads.keys() == used.keys()
        for label, volumes in used.items():
            count, load = int(heads[label]["heads"]), float(heads[label]["load_ul"])
            each, is_coarse = sum(volumes) / 1000 / count, min(volumes) >= 1 - 1e-6
            if heads[label]["cassette"] == "D4+":
                assert is_coarse
                assert each <= 200
                assert load >= max(50, 1.25 * each + 15) - 1e-6
            else:
                assert each <= (20 if is_coarse else 10)
                assert load >= max(2, each / 0.87 + 0.3) - 1e-6
            left[label.replace(" - ", " ")] -= count * load
    assert min(left.values()) >= 0
    assert_is_the_map(found, plan, rows, total, slack_nl=1)
    singly = [
        one for path in (plan.folder / "by_plate").iterdir() for one in run_hpdd(path, strength)[0]
    ]
    assert sorted(singly) == sorted(every)


def outline(element, path=""):
    """Each kind of element, with its attributes and the order of its children."""
    path = f"{path}/{element.tag}"
    found = {(path, tuple(element.attrib), tuple(dict.fromkeys(child.tag for child in element)))}
    return found.union(*(outline(child, path) for child in element))


@pytest.mark.skipif(not EXAMPLES.is_dir(), reason="needs the real protocols in ../shared")
def test_a_d300e_protocol_is_built_like_a_real_one(start, sheet):
    _, plan = planned(start, sheet, "d300e", {}, {})
    ours, real = (
        outline(ElementTree.parse(path).getroot())
        for path in (plan.folder / "protocol-1.hpdd", EXAMPLES / "d300e_protocols/datarail_v3.hpdd")
    )
    assert ours == real - {("/Protocol/Plates/Plate/Wells", (), ())}


def d300e_report(path, dispenses, *, barcodes=False, summary="Completed", detail=True):
    numbers = {name: n for n, name in enumerate(dict.fromkeys(one[0] for one in dispenses), 1)}
    rows = [
        [
            name * barcodes,
            numbers[name],
            f"{chr(65 + row)}{column + 1:02}",
            label + " normalization" * (label in ("DMSO", WATER)),
            round(nl, 3),
        ]
        for name, (row, column), label, nl in dispenses
    ]
    head, wells = ["Plate ID", "Plate", "Dispensed\nWell"], defaultdict(dict)
    for *well, label, nl in rows:
        wells[tuple(well)][label] = nl
    fluids = sorted({row[3] for row in rows})
    sheets = {
        "Summary": [["Status", summary]],
        "Tabular": [
            head + [f"Volume (nL)\n{fluid}" for fluid in fluids],
            *([*well, *(own.get(fluid, "") for fluid in fluids)] for well, own in wells.items()),
        ],
    }
    if detail:
        sheets["Tabular Detail"] = [
            [*head, "Fluid Name", "Dispensed Volume", "Units"],
            *([*row, "nL"] for row in rows),
        ]
    space = "{urn:schemas-microsoft-com:office:spreadsheet}"
    book = ElementTree.Element(f"{space}Workbook")
    for title, cells in sheets.items():
        table = ElementTree.SubElement(book, f"{space}Worksheet", {f"{space}Name": title})
        table = ElementTree.SubElement(table, f"{space}Table")
        for own in cells:
            row = ElementTree.SubElement(table, f"{space}Row")
            for value in own:
                cell = ElementTree.SubElement(row, f"{space}Cell")
                ElementTree.SubElement(cell, f"{space}Data").text = str(value)
    ElementTree.ElementTree(book).write(path, "utf-8", xml_declaration=True)
    return path


@pytest.mark.parametrize("form", [{}, {"barcodes": True, "detail": False}])
def test_a_d300e_report_is_set_against_the_protocol(start, sheet, rows, tmp_path, form):
    campaign, plan = planned(start, sheet, "d300e", PLATES[0], {})
    dispenses, _ = run_hpdd(plan.folder / "protocol-1.hpdd", tubes_of(plan.folder, rows)[0])
    whole = d300e_report(tmp_path / "whole.xml", dispenses[::-1], **form)
    outcome = campaign.add(whole)
    assert " 0 of " in str(outcome)
    assert not campaign.status().findings
    assert campaign.add(whole).change is None
    campaign.undo(outcome.change)

    lost = next(n for n, one in enumerate(dispenses) if one[2] == "Alpha")
    campaign.add(
        d300e_report(tmp_path / "stopped.xml", dispenses[:lost] + dispenses[lost + 1 :], **form)
    )
    assert [(one.plate, one.kind) for one in campaign.status().findings] == [
        (dispenses[lost][0], "stopped-dispense")
    ]
    with pytest.raises(InputError, match="simulated, and dispensed nothing"):
        campaign.add(d300e_report(tmp_path / "dry.xml", dispenses, summary="Simulated", **form))
    moved = [(name, (7 - row, column), *rest) for name, (row, column), *rest in dispenses]
    with pytest.raises(InputError, match=r"The protocol has no|No planned plate"):
        campaign.add(d300e_report(tmp_path / "moved.xml", moved, **form))


@pytest.mark.parametrize(
    ("plate", "options", "source"),
    [
        *zip(PLATES * 2, ROUNDS, ["S.100 Plate", "S.200 Plate"] * 2, strict=True),
        (PLATES[1], {"plates_per_sample": 3}, "S.100 Plate"),
    ],
)
def test_an_idot_protocol_gives_the_plate_map(start, sheet, rows, plate, options, source):
    options = options | {"confirm": options["confirm"][:2]} if "confirm" in options else options
    _, plan = planned(
        start, sheet, "idot", plate | {"volume_ul": 100}, options, idot_plate_type=source
    )
    strength, left = tubes_of(plan.folder, rows)
    filled = {
        (row["source_plate"], place(row["source_well"])): float(row["needed_ul"])
        for row in rows(plan.folder / "source_plates.csv")
    }
    assert all(ul <= 80 and row < 8 and column < 12 for (_, (row, column)), ul in filled.items())
    with (plan.folder / "idot_protocol.csv").open(encoding="utf-8", newline="") as file:
        first, *lines = list(csv.reader(file))
    assert {len(line) for line in [first, *lines]} == {8}
    assert first[1] == "1.7.2021.1019"
    found, holds, primed = defaultdict(Counter), {}, set()
    for line in lines:
        if line[7] == "Waste Tube":
            assert (line[0], line[3], line[4]) == (source, "8e-05", f"MWP {plate['wells']}")
            origin, target = line[1], line[5]
        elif line[2] != "Volume [uL]" and "=" not in line[0]:
            well, ul, label = (origin, place(line[0])), float(line[2]), line[3]
            if well not in holds:
                left[label] -= filled[well]
            assert holds.setdefault(well, label) == label
            assert ul >= (0.03 if source == "S.200 Plate" else 0.008)
            filled[well] -= ul + 0.3 * ((well, target) not in primed)
            primed.add((well, target))
            drug = label.partition(" 1:")[0]
            found[target, place(line[1])][solvent_of(drug)] += 1000 * ul
            if drug in STOCKS:
                found[target, place(line[1])][drug] += strength[label] * ul / 100
    assert min(filled.values()) >= 1
    assert min(left.values()) >= 0
    assert_is_the_map(found, plan, rows, 100_000)


@pytest.mark.skipif(not EXAMPLES.is_dir(), reason="needs the real protocols in ../shared")
def test_an_idot_protocol_starts_like_a_real_one(start, sheet):
    _, plan = planned(start, sheet, "idot", {}, {})
    ours = (plan.folder / "idot_protocol.csv").read_text("utf-8")
    real = (EXAMPLES / "idot/my_idot_example.csv").read_text()
    named = real.replace("source_name", "R01-DMSO1").replace("target_name", plan.plates["plate"][0])
    assert ours.splitlines()[1:4] == named.splitlines()[1:4]


def spanned(text):
    """The wells that a step's words name."""
    if not (span := re.fullmatch(r"(\w+) to (\w+)( \(every other well\))?", text)):
        return [place(well) for well in text.split(", ")]
    (top, left), (bottom, right), step = place(span[1]), place(span[2]), 2 if span[3] else 1
    return [(r, c) for r in range(top, bottom + 1, step) for c in range(left, right + 1, step)]


@pytest.mark.parametrize(
    ("plate", "options"),
    [
        *((PLATES[0], options) for options in ROUNDS),
        *((PLATES[1], options) for options in (*ROUNDS[:2], ROUNDS[3])),
        (PLATES[0], {"force": ["Alpha+Gamma"], "plates_per_sample": 2}),
        ({"wells": 96, "volume_ul": 200, "edge": 1}, {"wells": 70}),
    ],
)
def test_the_steps_by_hand_give_the_plate_map(start, sheet, rows, plate, options):
    _, plan = planned(start, sheet, "hand", plate, options)
    strength, left = tubes_of(plan.folder, rows)
    wells, steps, pitch = defaultdict(Counter), Counter(), {96: 1, 384: 2}[plate["wells"]]
    barcodes = set(plan.plates["plate"])
    holds = int(
        re.search(r"wells hold (\d+) µL", (plan.folder / "bench.html").read_text("utf-8"))[1]
    )
    for step in rows(plan.folder / "steps.csv"):
        words = r"(\S+) µL (?:of (.+?)(?: stock)?|from (\S+) (.+))"
        words += r" into (vehicle|positive control mix|\S+) ?(.*?)(, and mix)?\."
        ul, liquid, origin, drawn, target, filled, _ = re.fullmatch(
            words, step["instruction"]
        ).groups()
        ul, filled, day = float(ul), spanned(filled) if filled else [None], step["batch"]
        steps[step["plate"]] += 1
        assert ul >= 2
        if len(filled) > 1:  # One stroke, of 8 tips down a column or 12 along a row.
            down, across = zip(*filled, strict=True)
            along, tips = (down, 8) if len(set(across)) == 1 else (across, 12)
            spacing = pitch if target in barcodes else 1
            assert len(set(down)) == 1 or len(set(across)) == 1
            assert len({n % spacing for n in along}) == 1
            assert (max(along) - min(along)) // spacing < tips
            if drawn:
                gaps = [(sum(one) - sum(spanned(drawn)[0])) * spacing for one in spanned(drawn)]
                assert gaps == [n - along[0] for n in along]
        for at, source in zip(
            filled, spanned(drawn) if drawn else [None] * len(filled), strict=True
        ):
            if origin or liquid in ("vehicle", "positive control mix"):
                had = wells[day, origin or liquid, source]
                moved = {name: amount * ul / had["ul"] for name, amount in had.items()}
                had.subtract(moved)
                assert had["ul"] >= 10
            elif liquid in ("cells", "medium"):
                moved = {"ul": ul}
            else:
                drug = liquid.partition(" 1:")[0]
                moved = {"ul": ul, solvent_of(drug): ul}
                moved |= {drug: strength[liquid] * ul} if drug in STOCKS else {}
                left[liquid] -= ul
            wells[day, target, at].update(moved)
            assert at is None or target in barcodes or wells[day, target, at]["ul"] <= holds
    assert min(left.values()) >= 0
    assert max(steps[barcode] for barcode in barcodes) <= {96: 60, 384: 200}[plate["wells"]]
    found, volume = {}, plate.get("volume_ul", 50)
    for (_, name, at), own in wells.items():
        if name in barcodes:
            assert own["ul"] == pytest.approx(volume)
            found[name, at] = Counter(
                {k: v / volume if k in STOCKS else 1000 * v for k, v in own.items()}
            )
    assert_is_the_map(found, plan, rows, 1000 * volume, within=0.01)


def test_plates_by_hand_shrink_to_the_cap(start, rows):
    plan = start(plate=PLATES[0], dispenser={"kind": "hand", "most_steps": 40}).plan()
    counts = Counter(step["plate"] for step in rows(plan.folder / "steps.csv") if step["plate"])
    assert 34 <= max(counts.values()) <= 40


@pytest.mark.parametrize(
    ("settings", "drugs", "options", "remedy"),
    [
        (
            {"dispenser": {"kind": "hand"}, "plate": {"wells": 1536}},
            "",
            {},
            "set wells to 96 or 384",
        ),
        (
            {"dispenser": {"kind": "idot"}, "plate": {"wells": 1536}},
            "",
            {},
            "set wells to 96 or 384",
        ),
        ({"dispenser": {"kind": "hand", "most_steps": 20}}, "", {}, "Raise most_steps"),
        (
            {"dispenser": {"kind": "hand", "most_steps": 20}},
            "",
            {"kind": "single-agents"},
            "Raise most_steps",
        ),
        ({"dispenser": {"kind": "hand"}, "plate": {"volume_ul": 6}}, "", {}, "Raise volume_ul"),
        (
            {"dispenser": {"kind": "hand"}, "plate": {"wells": 96, "edge": 2}},
            "",
            {"confirm": "Alpha+Gamma"},
            "Lower matrix_doses",
        ),
        ({"dispenser": {"kind": "d300e"}}, "Salt,1 mM,saline,1 uM", {}, "0.3% Tween 20"),
        ({"dispenser": {"kind": "d300e"}}, "Salt,1 mM,water + Tween 20,1 uM", {}, "as one liquid"),
        ({"dispenser": {"kind": "d300e"}}, "", {"layout": "stamped"}, "layout"),
        ({"dispenser": {"kind": "hand"}}, "", {"layout": "free"}, "Leave out `layout`"),
        (
            {"dispenser": {"kind": "d300e"}, "controls": {"positive_name": ""}},
            "",
            {"kind": "vehicle"},
            "positive_name",
        ),
        *(
            (
                {"dispenser": {"kind": kind}},
                "Weak,1 mM,DMSO,20 uM",
                {"force": "Weak+Alpha"},
                "stronger stocks",
            )
            for kind in ("echo", "d300e", "idot", "hand")
        ),
    ],
)
def test_what_cannot_be_made_is_refused_and_leaves_no_trace(
    start, sheet, settings, drugs, options, remedy
):
    campaign = start(drugs=sheet(DRUGS + drugs), **settings)
    with pytest.raises(InputError, match=remedy):
        campaign.plan(**options)
    assert len(campaign.status().history) == 1
    assert not list(campaign.folder.glob("rounds/*"))


def test_an_echo_report_in_xml_says_what_to_export(start, tmp_path):
    path = tmp_path / "print.xml"
    path.write_text('<?xml version="1.0"?>\n<transfer date="x"><printmap total="0"/></transfer>')
    with pytest.raises(InputError, match="transfer report as CSV"):
        start().add(path)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.text, self.tags = "", Counter()
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags[tag] += 1

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("kind", ["echo", "d300e", "idot", "hand"])
def test_the_sheet_and_files_follow_the_barcodes(start, sheet, rows, kind):
    barcodes = ["CON", "a/b", "A:B", "nul.1", "end.", "<script>", "../up", "P-0007"]
    campaign = start(drugs=sheet(DRUGS), plate=PLATES[0], dispenser={"kind": kind})
    plan = campaign.plan(barcodes=barcodes, replicates=4)
    names = [path.name for path in (plan.folder / "by_plate").iterdir()]
    assert len({name.lower() for name in names}) == len(barcodes)
    assert not [n for n in names if re.search(r'[<>:"/\\|?*]|^(con|nul)\.', n, re.IGNORECASE)]
    assert any(name.startswith("P-0007.") for name in names)
    page = Page(plan.folder / "bench.html")
    assert (page.tags["script"], page.tags["section"]) == (0, len(barcodes))
    recipes = [step["instruction"] for step in rows(plan.folder / "dilutions.csv")]
    reagents = [row["reagent"] for row in rows(plan.folder / "reagents.csv")]
    assert all(text in page.text for text in (*barcodes, *recipes, *reagents))
    assert page.tags["input"] >= len(recipes) + len(reagents) + 4 * len(barcodes)

    campaign.cancel("P-0007")
    assert "P-0007" not in Page(plan.folder / "bench.html").text
    assert not list(plan.folder.glob("by_plate/P-0007*"))
    campaign.cancel(round=1)
    assert not list(plan.folder.glob("by_plate/*")) + list(plan.folder.glob("*.hpdd"))


def test_a_campaign_can_change_its_dispenser(start, lab, tmp_path):
    campaign, bench = start(plate=PLATES[0]), Bench(lab, wells=96)
    path = campaign.folder / "settings.toml"
    for kind in ("hand", "d300e", "idot", "echo"):
        path.write_text(
            re.sub(r"(?m)^kind = .*", f'kind = "{kind}"', path.read_text("utf-8")), "utf-8"
        )
        outcome = campaign.add(bench.run(campaign.plan().folder, tmp_path / "lab"))
        assert outcome.plates["state"].to_list() == ["measured"] * 2


def test_a_plate_by_hand_shows_when_it_is_rotated(start, lab, tmp_path):
    campaign = start(plate=PLATES[0], dispenser={"kind": "hand"})
    plan = campaign.plan(plates_per_sample=2)
    outcome = campaign.add(
        Bench(lab, wells=96).run(plan.folder, tmp_path / "lab", Faults(rotated=[1]))
    )
    assert outcome.plates.filter(pl.col("state") != "measured")["plate", "state"].rows() == [
        (plan.plates["plate"][1], "looks rotated")
    ]
