"""Simulated files in other tools' formats."""

import h5py
import pandas as pd
import polars as pl
import pytest

from isobole import read_measured, read_wells
from isobole.api.convert import convert
from isobole.errors import InputError

CORE = ["sample", "drug1", "dose1", "drug2", "dose2", "viability"]
MATRIX = [["", 0, 10, 100], [0, 100, 90, 60], [1, 80, 70, 40], [3, 50, 30, 10]]
LAYOUTS = {
    "synergyfinder": [["Drug1:", "A"], ["Drug2:", "B"], ["ConcUnit:", "uM"], [], *MATRIX],
    "combenefit": [
        [*MATRIX[0], "(=Agent 2)"],
        *MATRIX[1:],
        ["(=Agent 1)"],
        ["Agent 1", "A"],
        ["Agent 2", "B"],
        ["Unit", "\\muM"],
        ["Unit", "uM"],
        ["Title", "L"],
    ],
    "corner": [["A (uM) \\ B (uM)", *MATRIX[0][1:]], *MATRIX[1:]],
    "sides": [
        ["", "", "B (uM)"],
        ["", *MATRIX[0]],
        ["A (uM)", *MATRIX[1]],
        *(["", *r] for r in MATRIX[2:]),
    ],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_dose_matrices_have_drug_1_down_the_rows(saved, layout):
    for path in (saved(LAYOUTS[layout]), saved({"Sheet1": LAYOUTS[layout]}, "matrix.xlsx")):
        wells = read_wells(path)
        assert wells.height == 9
        assert wells.select(*CORE[1:], "unit1").row(5) == ("A", 1, "B", 100, 0.4, "µM")


@pytest.mark.parametrize(("row", "column"), [(4, 2), (4, 3), (5, 0), (6, 0), (7, 0)])
def test_a_matrix_is_never_cut_short_at_a_bad_dose(saved, row, column):
    cells = [list(line) for line in LAYOUTS["synergyfinder"]]
    cells[row][column] = "about 5"
    with pytest.raises(InputError, match=r"[Ll]ine \d"):
        read_wells(saved(cells))


@pytest.mark.parametrize(
    "body",
    ["A,,1,-2\nB,1,,3\nC,-2,3,\n", "A,,1,-2\nB,,,3\nC,,,\n", "A,0,0,0\nB,1,0,0\nC,-2,3,0\n"],
)
def test_a_square_matrix_gives_each_pair_once(saved, body):
    pairs = read_measured(saved(",A,B,C\n" + body))
    found = sorted(
        ("".join(sorted(a + b)), v) for a, b, v in pairs.select("drug1", "drug2", "value").rows()
    )
    assert found == [("AB", 1), ("AC", -2), ("BC", 3)]


def test_a_table_of_pairs_is_not_wells(saved):
    path = saved("Cell line,Drug A,Drug B,Score\nL,A,B,-5\n")
    assert read_measured(path).rows() == [("L", "A", "B", -5)]
    with pytest.raises(InputError, match="one number a pair"):
        read_wells(path)


def test_drugcomb(saved):
    path = saved(
        "block_id,conc_r,conc_c,inhibition,drug_row,drug_col,conc_r_unit,conc_c_unit,cell_line_name,"
        "drug_row_cid,drug_col_cid,cellosaurus_accession,study_name\n"
        "1,1,20,60,A,B,uM,nM,L,11,12,CVCL_1,S\n2,5,0,25,A,NULL,uM,NULL,L,11,NULL,CVCL_1,S\n"
    )
    assert read_wells(path).select(CORE).rows() == [
        ("L", "A", 1, "B", 0.02, 0.4),
        ("L", "A", 5, None, 0, 0.75),
    ]
    summary = saved(
        "block_id,drug_row,drug_col,cell_line_name,conc_row_unit,synergy_zip\n1,A,B,L,uM,4\n"
    )
    with pytest.raises(InputError, match="holds no wells"):
        read_wells(summary)
    assert read_measured(summary, columns={"value": "synergy_zip"})["value"].to_list() == [4]


def test_almanac_uses_the_ratio_and_not_percent_growth(saved):
    path = saved(
        "SCREENER,STUDY,PLATE,NSC1,SAMPLE1,CONC1,CONCUNIT1,NSC2,CONC2,CONCUNIT2,PERCENTGROWTH,"
        "PERCENTGROWTHNOTZ,TESTVALUE,CONTROLVALUE,SCORE,VALID,CELLNAME\n"
        "FF,S,P,740,1,1e-07,M,752,2e-06,M,-50,,10,40,3,Y,786-0\nFF,T,P,740,1,1e-06,M,,,,20,50,,,,Y,786-0\x1a\n"
    )
    assert read_wells(path).select(*CORE, "batch").rows() == [
        ("786-0", "740", 0.1, "752", 2, 0.25, "S"),
        ("786-0", "740", 1, None, 0, 0.5, "T"),
    ]


def test_gdsc_groups_the_tags_of_a_well(saved):
    tags = [
        (1, "NC-1", 4000, "", 110), (2, "B", "", "", 10), (3, "NC-0", "", "", 500),
        (26, "L1-D1-C", 1003, 2, 35), (26, "A1-C", 1004, 0.5, 35), (26, "DMSO", "", "", 35),
        (27, "L1-D1-S", 1003, 2, 60), (27, "FAIL", "", "", 60), (384, "UN-USED", "", "", 0),
    ]  # fmt: skip
    header = "BARCODE SCAN_ID CELL_LINE_NAME DURATION POSITION TAG DRUG_ID CONC INTENSITY"
    wells = read_wells(saved([header.split(), *(["0012", 7, "L", 3, *tag] for tag in tags)]))
    treated = wells.filter(role="treated").select(*CORE, "plate", "well")
    assert treated.rows() == [("L", "1003", 2, "1004", 0.5, 0.25, "0012", "B02")]
    assert wells.height == 5


@pytest.fixture
def screen():
    return pl.DataFrame(
        [
            ("L", "µ-drug", 1.0, None, 0.0, 0.8, "p1"),
            ("L", "B", 2.0, None, 0.0, 0.7, "p1"),
            ("L", "B", 2.0, "µ-drug", 1.0, 0.3, "p2"),
            ("L", None, 0.0, None, 0.0, 1.02, "p2"),
        ],
        [*CORE, "plate"],
        orient="row",
    )


def test_batchie_both_ways(screen, tmp_path):
    path = tmp_path / "screen.h5"
    convert(screen, output=path)
    assert read_wells(path).rows() == screen.rows()
    with h5py.File(path, "r+") as file:
        assert file["treatment_ids"][()].tolist() == [[1, -1], [0, -1], [0, 1], [-1, -1]]
        assert file["plate_ids"][()].tolist() == [0, 0, 1, 1]
        file["observation_mask"][2:] = False
    assert read_wells(path)["viability"].to_list() == [0.8, 0.7, None, None]


def test_synergyfinder_blocks_get_their_single_agents(screen):
    assert convert(screen, to="synergyfinder").select("conc1", "conc2", "response").rows() == [
        (0, 0, 102),
        (0, 1, 80),
        (2, 0, 70),
        (2, 1, 30),
    ]


def test_a_square_pandas_frame_has_its_drugs_in_the_index():
    square = pd.DataFrame([[None, 1.0], [1.0, None]], index=["A", "B"], columns=["A", "B"])
    assert read_measured(square).rows() == [("unnamed", "A", "B", 1.0)]
