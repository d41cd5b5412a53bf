"""Simulated SoftMax Pro exports, D300e reports, gDR templates and described checkerboards."""

from itertools import product

import polars as pl
import pytest

import isobole
from isobole import read_wells
from isobole.errors import InputError
from isobole.io.read import read_plate_reads
from isobole.notices import collected
from isobole.wells.addresses import well_name
from isobole.wells.table import measurements

PLACES = list(product(range(1, 9), range(1, 13)))


def signal(plate, row, column, length=1):
    return plate * 10_000 + length * 1000 + row * 20 + column


def softmax(form, lengths=(1,), kind="Endpoint"):
    rows = [["##BLOCKS= 4"]]
    for plate in (1, 2):
        waves = " ".join(str(400 + n) for n in lengths)
        settings = [kind, "Absorbance", "Raw", "FALSE", 1, *[""] * 5, len(lengths), waves]
        rows.append(["Plate:", f"QX-{plate}", 1.3, form, *settings])
        if form == "PlateFormat":
            rows.append(["", "Temperature(¡C)", *[*range(1, 13), ""] * len(lengths)])
            for row in range(1, 9):
                grids = ([*(signal(plate, row, c, n) for c in range(1, 13)), ""] for n in lengths)
                rows.append(
                    ["", 24 if row == 1 else "", *(text for grid in grids for text in grid)]
                )
            rows += [[], ["", "", *range(1, 13)], *[["", "", *[0.5] * 12]] * 8]
        else:
            names = [f"{'ABCDEFGH'[row - 1]}{column}" for row, column in PLACES]
            rows.append(["", "Temperature(¡C)", *names])
            for n in lengths:
                rows += [["", 24, *(signal(plate, *place, n) for place in PLACES)], []]
            rows += [["", "", *names], ["", "", *[0.5] * 96]]
        rows += [
            ["~End"],
            ["Group: Unknowns"],
            ["Sample", "Wells", "Value"],
            ["U1", "A1", 7],
            ["~End"],
        ]
    return rows


@pytest.mark.parametrize("lengths", [(1,), (1, 2)])
@pytest.mark.parametrize("form", ["PlateFormat", "TimeFormat"])
def test_softmax_gives_the_raw_grid_of_every_plate(saved, form, lengths):
    reads = read_plate_reads(saved(softmax(form, lengths), separator="\t", encoding="utf-16"))
    assert reads.rows() == [
        (f"QX-{plate}", well_name(*place), f"Absorbance {400 + n}", signal(plate, *place, n))
        for plate, n, place in product((1, 2), lengths, PLACES)
    ]
    with pytest.raises(InputError, match="only endpoint"):
        read_plate_reads(saved(softmax(form, kind="Kinetic"), separator="\t"))


def test_d300e_dilutions_are_one_drug_and_dry_wells_are_no_controls(saved):
    report = saved(
        "Plate,Dispensed well,Conc. (µM) X,Conc. (µM) X - 1:30,Volume (nL) DMSO normalization\n"
        "1,A01,,,\n1,A02,,,10\n1,B01,1,,\n1,B02,0.1,0.02,9\n"
    )
    wells = read_wells([report, saved(",1,2\nA,5,1000\nB,200,600\n")])
    assert wells["role"].to_list() == ["empty", "negative", "treated", "treated"]
    treated = wells.select("drug1", "dose1", "drug2", "viability").rows()[2:]
    assert treated == [("X", 1, None, 0.2), ("X", pytest.approx(0.12), None, 0.6)]


def test_a_drug_called_nc(saved):
    layout = saved("well,drug,dose\nA1,DMSO,\nA2,NC,1\nB1,NC,10\nB2,PC,50\n")
    wells = read_wells([layout, saved(",1,2\nA,110,60\nB,30,10\n")])
    assert wells.select("drug1", "viability").rows() == [
        (None, 1),
        ("NC", 0.5),
        ("NC", 0.2),
        (None, 0),
    ]


def test_day_zero_is_kept_marked_and_not_fitted(saved, tmp_path):
    saved({"Sheet1": [["vehicle"] * 2] * 2}, "day0.xlsx")
    template = {"Gnumber": [["vehicle"] * 2, ["X", "X"]], "Concentration": [[0, 0], [1, 10]]}
    saved(template, "dosed.xlsx")
    manifest = saved("Barcode,Duration,Template,clid\np0,0,day0.xlsx,L\np1,72,dosed.xlsx,L\n")
    early = saved(",1,2,3\nA,95,105,1\nB,2,900,1\n", "p0.csv")
    late = saved(",1,2\nA,390,410\nB,200,50\n", "p1.csv")
    isobole.convert([manifest, early, late], output=tmp_path / "wells.csv")
    for source in ([manifest, early, late], tmp_path / "wells.csv"):
        wells = read_wells(source)
        assert wells.filter(role="day0")["signal"].to_list() == [95, 105, 2, 900]
        fitted = measurements(wells)
        assert fitted["viability"].to_list() == [0.975, 1.025, 0.5, 0.125]
        assert fitted["day0"].to_list() == pytest.approx([0.25] * 4)
        assert set(wells["sample"]) == {"L"}
    assert isobole.qc(tmp_path / "wells.csv").plates["plate"].to_list() == ["p1"]


BOARDS = """drug,wells,top dose,dilution,no drug,sample
X,rows A-G,1 µM,10,row H,L
Y,columns 1-4,800 nM,1:2,column 5,L
Z,columns 9-6,27 µg/mL,3-fold,column 10,L
X,rows A-C,1 µM,10,row D,L
DMSO,A11:D11,,,,L
blank,column 12,,,,
"""


def test_checkerboards_from_a_few_lines(saved):
    read = saved(
        [["", *range(1, 13)], *([r, *[60] * 4, 110, *[60] * 4, 110, 110, 10] for r in "ABCDEFGH")]
    )
    with collected() as notices:
        wells = read_wells(read, plate_map=saved(BOARDS))
    at = {
        row[0]: row[1:] for row in wells.select("well", "drug1", "dose1", "drug2", "dose2").rows()
    }
    assert at["C02"] == ("X", 0.01, "Y", 0.4)
    assert at["H04"] == ("Y", 0.1, None, 0)
    assert at["B07"] == ("Z", 3, "X", 0.1)
    roles = dict(wells.group_by("role").len().rows())
    assert roles == {"treated": 58, "negative": 6, "positive": 8, "empty": 24}
    assert wells.filter(pl.col("well") == "C02")["viability"].item() == 0.5
    (drawn,) = (str(notice) for notice in notices if notice.kind == "plate-map")
    assert "H      Y     Y     Y     Y  none     ." in drawn


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("columns 9-6", "columns 9-5", "A05 is described twice"),
        ("columns 1-4,800 nM,1:2,column 5", "rows A-D,800 nM,1:2,", "one needs rows"),
        ("1:2", "0.5", "Line 3: .* above 1"),
        ("rows A-G", "the top", "Line 2: .* names no rows"),
        ("row H", "column 3", "must be a row"),
        ("X,rows A-C,1 µM,10,row D,L\n", "", "two lines for each"),
    ],
)
def test_a_wrong_description_is_refused(saved, old, new, message):
    with pytest.raises(InputError, match=message):
        isobole.convert(saved(BOARDS.replace(old, new)))
