"""Simulated plate reads and maps. The signal of a well is 100 × its row + its column."""

import tracemalloc
from string import ascii_uppercase

import pytest

from isobole import read_wells
from isobole.errors import InputError
from isobole.io.read import read_plate_reads
from isobole.io.tools.echo import read_transfers
from isobole.wells.addresses import ROW_NAMES, well_name


def grid(rows=8, columns=12, *, corner="", letters=ROW_NAMES, times=1, name=()):
    numbers = range(1, columns + 1)
    lines = (
        [letters[r - 1], *(times * (100 * r + c) for c in numbers), *name]
        for r in range(1, rows + 1)
    )
    return [[corner, *numbers], *lines]


def assert_signals(reads, rows=8, columns=12):
    places = [(r, c) for r in range(1, rows + 1) for c in range(1, columns + 1)]
    assert reads.select("well", "signal").rows() == [
        (well_name(r, c), 100 * r + c) for r, c in places
    ]


ENVISION = [
    ["Plate information"],
    ["Plate", "Repeat", "Barcode", "Label", "Measurement date"],
    [1, 1, '="0042"', "Lum", "1/15/2024 10:30"],
    [],
]
EXPORTS = {
    "gen5": [
        ["Plate Number", "Plate 1"],
        ["Barcode:", "0042"],
        ["Procedure Details"],
        [],
        ["Lum"],
        *grid(),
        [],
        ["Viab"],
        *grid(times=2),
    ],
    "envision": [*ENVISION, *(row[1:] for row in grid()[1:])],
    "newer envision": [["Plate Barcode", "Loop", "Repeat"], ["0042", "", 1], [], *grid()],
    "tecan": [
        ["Plate-ID (Stacker)", "", "0042"],
        ["Label: Lum"],
        ["", "Temperature: 21 °C"],
        *grid(corner="<>"),
        [],
        *grid(times=2),
    ],
    "bmg": [
        ["ID1: 0042", "ID2: x"],
        [],
        ["Blank corrected based on Raw Data (A)"],
        [],
        *grid(times=2),
        [],
        ["Raw Data  (A)"],
        [],
        *grid(),
    ],
    "split": [
        ["Barcode", "0042"],
        *(row[:7] for row in grid()),
        [],
        *([row[0], *row[7:]] for row in grid()),
    ],
    "list": [
        ["Barcode", "Well Row", "Well Col", "Temperature", "Counts"],
        *(["0042", row[0], c, 21, row[c]] for row in grid()[1:] for c in range(1, 13)),
    ],
}


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize("vendor", EXPORTS)
def test_only_the_raw_grid_is_read_with_its_barcode(saved, vendor, separator):
    reads = read_plate_reads(saved(EXPORTS[vendor], separator=separator))
    assert_signals(reads)
    assert set(reads["plate"]) == {"0042"}


@pytest.mark.parametrize(
    "letters", [ROW_NAMES, ascii_uppercase + "abcdef", [a + b for a in "ABCDEFGH" for b in "abcd"]]
)
def test_1536_wells(saved, letters):
    assert_signals(read_plate_reads(saved(grid(32, 48, letters=letters))), 32, 48)


def test_overflow_is_missing(saved):
    cells = grid()
    cells[1][1:3] = ["OVRFLW", "OVER"]
    assert read_plate_reads(saved(cells))["signal"][:3].to_list() == [None, None, 103]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([["Calculated results: Calc 1"], *grid()], "only calculated"),
        ([["Start Kinetic", "Runtime 1:00:00"], *grid()], "kinetic"),
        ([["Read", "Absorbance Spectrum"], *grid()], "spectral"),
        ([["Cycle Nr.", "Time [s]", "A1", "A2"], [1, 0, 5, 6]], "kinetic"),
        ([["Time", "T° 600", "A1", "A2"], ["0:00", 30, 5, 6]], "kinetic"),
        ([row for n in range(1, 6) for row in [*grid(times=n), []]], "kinetic"),
        ([*grid()[:4], ["oops"], *grid()[4:]], "interrupts"),
        ([*ENVISION, *(row[1:] for row in grid()[2:])], "fit no plate"),
    ],
)
def test_refusals(saved, cells, message):
    with pytest.raises(InputError, match=message):
        read_plate_reads(saved(cells))


def plate(saved, barcode, signals, name=None):
    return saved([["Barcode", barcode], ["", 1, 2], ["A", *signals[:2]], ["B", *signals[2:]]], name)


def test_a_copy_is_dropped_and_a_second_read_is_kept_apart(saved):
    files = [plate(saved, "p", [1, 2, 3, n]) for n in (4, 4, 5)]
    assert read_plate_reads(files)["read"].to_list() == ["signal"] * 4 + ["signal (read 2)"] * 4
    layout = saved("well,drug,dose\nA1,DMSO,\nB2,X,1\n")
    with pytest.raises(InputError, match="read"):
        read_wells([*files, layout])
    assert read_wells([*files, layout], read="read 2")["viability"][-1] == 5


MAPS = {
    "table": "Well,Drug 1,Dose 1,Drug 2,Dose 2\nB02,X,1,Y,2\nb1,X,1,,\nA2,blank,,,\nA1,DMSO,,,\n",
    "roles": "well,role,drug1,dose1,drug2,dose2\nB2,,X,1,Y,2\nB1,,X,1,,\nA2,pos,Z,9,,\n"
    "A1,neg,,,,\n",
    "row a drug": "well,drug,dose\nB2,X,1\nB1,X,1\nB2,Y,2\nB2,DMSO,\nA2,medium,\nA1,vehicle,\n",
    "grids": "drug1,1,2\nA,DMSO,blank\nB,X,X\n\ndose1,1,2\nA,,\nB,1,1\n\n"
    "Drug 2\n,1,2\nA,,\nB,,Y\n\ndose2,1,2\nA,,\nB,,2\n",
    "one grid": ",1,2\nA,DMSO,blank\nB,X 1 uM,X 1 uM + Y 2000 nM\n",
    "d300e": "Plate,Dispensed well,Fluid name,Dispensed concentration,Units\n1,B02,X,1,uM\n"
    "1,B02,Y,2,uM\n1,B01,X,1,uM\n1,A01,DMSO normalization,,\n1,A02,PC,50,uM\n",
    "d300e wide": "Plate,Dispensed well,Conc. (µM) X,Conc. (µM) Y,DMSO %\n"
    "1,B02,1,2,1\n1,B01,1,,1\n1,A01,,,1\n",
}


@pytest.mark.parametrize("kind", MAPS)
def test_maps_join_on_the_well(saved, kind):
    wells = read_wells([saved(MAPS[kind]), plate(saved, "p", [100, 0, 50, 25])])
    assert wells.select("drug1", "dose1", "drug2", "dose2", "viability").rows()[2:] == [
        ("X", 1, None, 0, 0.5),
        ("X", 1, "Y", 2, 0.25),
    ]
    assert wells["role"][0] == "negative"


def test_a_d300e_report_saved_as_xml(saved):
    lines = (line.split(",") for line in MAPS["d300e"].splitlines())
    body = "".join(
        "<Row>"
        + "".join(
            f'<Cell ss:Index="{n}"><Data>{t}</Data></Cell>' for n, t in enumerate(cells, 1) if t
        )
        + "</Row>"
        for cells in lines
    )
    space = "urn:schemas-microsoft-com:office:spreadsheet"
    report = saved(
        f'<?xml version="1.0"?><Workbook xmlns="{space}" xmlns:ss="{space}">'
        f'<Worksheet ss:Name="Tabular detail"><Table>{body}</Table></Worksheet></Workbook>'
    )
    wells = read_wells(plate(saved, "p", [110, 10, 60, 35]), plate_map=report)
    assert wells["viability"].to_list() == [1, 0, 0.5, 0.25]


def test_maps_join_on_the_barcode_and_never_on_order(saved):
    layout = saved("plate,well,drug,dose\n01,A1,DMSO,\n01,A2,X,1\n02,A2,DMSO,\n02,A1,Y,1\n")
    wells = read_wells(
        [plate(saved, "02", [2, 10, 0, 0]), plate(saved, "01", [10, 4, 0, 0]), layout]
    )
    assert wells.filter(role="treated").select("drug1", "viability").rows() == [
        ("Y", 0.2),
        ("X", 0.4),
    ]
    with pytest.raises(InputError, match="Plate 03 is not in the plate map"):
        read_wells([plate(saved, "03", [1, 2, 3, 4]), layout])


def test_samples_on_one_plate_have_their_own_controls(saved):
    table = saved(
        "plate,well,sample,drug,dose,signal\np,A1,L,DMSO,,110\np,A2,L,X,1,60\n"
        "p,B1,M,DMSO,,50\np,B2,M,X,1,20\np,C1,,blank,,10\n"
    )
    assert read_wells(table).filter(role="treated")["viability"].to_list() == [0.5, 0.25]


def test_reads_and_maps_need_each_other(saved):
    with pytest.raises(InputError, match="Give a plate map"):
        read_wells(saved(grid()))
    with pytest.raises(InputError, match="plate reader's files"):
        read_wells(saved(MAPS["table"]))
    with pytest.raises(InputError, match="negative_control"):
        read_wells([saved(grid()), saved("well,drug,dose\nA1,X,1\n")])


def test_an_echo_report(saved):
    header = (
        "Source Well,Destination Plate Name,Destination Plate Barcode,Destination Well,"
        "Transfer Volume,Actual Volume\n"
    )
    report = saved(
        f"Run ID,1\n\n[EXCEPTIONS]\n{header}A1,D[1],007,B2,25,0\n\n"
        f"[DETAILS]\n{header}A1,D[2],,B3,25,25\n\nInstrument Name,E\n"
    )
    assert read_transfers(report).select("plate", "well", "actual_volume", "failed").rows() == [
        ("007", "B02", 0, True),
        ("D[2]", "B03", 25, False),
    ]


def test_grids_titled_by_barcode_join_a_map_of_rows_and_columns(saved):
    export = saved("BC2\n,1,2\nA,10,2\nB,0,0\n\nBC1\n,1,2\nA,10,4\nB,0,0\n")
    rows = [[p, "A", c, d, 1] for p in ("BC1", "BC2") for c, d in ((1, "DMSO"), (2, "X"))]
    wells = read_wells([export, saved([["barcode", "row", "column", "drug", "dose"], *rows])])
    assert wells.filter(role="treated").select("plate", "viability").rows() == [
        ("BC2", 0.2),
        ("BC1", 0.4),
    ]


@pytest.mark.parametrize(
    "damaged",
    [grid()[1:], [[*row[:5], "note", *row[5:]] for row in grid()]],
    ids=["no column numbers", "a column of notes"],
)
def test_a_damaged_plate_is_never_skipped(saved, damaged):
    with pytest.raises(InputError, match="line"):
        read_plate_reads(saved([*grid(), ["Plate 2"], [], [], *damaged]))


def test_a_list_of_many_plates_takes_memory_in_proportion(tmp_path):
    """Each read once marked every row of the list as its own."""
    rows = (f"P{n},A{column},{n + column}" for n in range(200) for column in range(1, 25))
    (path := tmp_path / "reads.csv").write_text("Barcode,Well,Signal\n" + "\n".join(rows))
    tracemalloc.start()
    plates, (_, peak) = read_plate_reads(path)["plate"], tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert plates.n_unique() == 200
    assert peak < 4000 * len(plates)
