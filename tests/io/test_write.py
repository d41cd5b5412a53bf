import csv
import zipfile

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from isobole import read_wells
from isobole.api.convert import convert
from isobole.errors import InputError
from isobole.io.cells.escaping import escaped, unescaped
from isobole.io.read import read_conditions, read_table
from isobole.io.write import write_table, write_workbook

NAMES = [
    "<script>",
    "=1+1",
    "../x",
    "'=x",
    "@a",
    "+b",
    "-c",
    "00123",
    "NA",
    'a,"b";c',
    "<r>x</r>",
    "é\nβ",
    "1E5",
]
ENDINGS = [".csv", ".tsv", ".xlsx", ".parquet"]
WELLS = pl.DataFrame({"sample": NAMES, "drug1": NAMES}).with_columns(
    dose1=1.25e-11,
    drug2=pl.lit(None, pl.String),
    dose2=0.0,
    viability=-0.25,
    block=pl.lit("-1"),
    predicted=0.123456789012,
    count=pl.lit(3, pl.Int64),
    passed=True,
)


@pytest.mark.parametrize("ending", ENDINGS)
def test_what_is_written_is_read_back(tmp_path, ending):
    path = tmp_path / f"wells{ending}"
    write_table(WELLS, path)
    assert_frame_equal(read_wells(path), WELLS, rel_tol=1e-15, abs_tol=0)
    assert_frame_equal(read_conditions(path), WELLS)
    assert read_table(path)["drug1"].to_list() == NAMES


@pytest.mark.parametrize("ending", ENDINGS)
def test_fractions_that_look_like_percentages_are_read_back(tmp_path, ending):
    odd = WELLS.with_columns(viability=80.0)
    write_table(odd, tmp_path / f"odd{ending}")
    assert read_wells(read_wells(tmp_path / f"odd{ending}"))["viability"].equals(odd["viability"])


@pytest.mark.parametrize("ending", ENDINGS)
def test_plate_reads_are_read_back(saved, tmp_path, ending):
    export = saved("Barcode,007\nRaw Data (1)\n,1,2\nA,5,OVRFLW\nB,7.5,8\n")
    reads = convert(export, output=tmp_path / f"reads{ending}")
    assert_frame_equal(convert(tmp_path / f"reads{ending}"), reads)


def test_no_cell_is_a_formula(tmp_path):
    write_table(WELLS.rename({"count": "=count"}), tmp_path / "wells.csv")
    with (tmp_path / "wells.csv").open(encoding="utf-8", newline="") as file:
        cells = {cell for row in csv.reader(file) for cell in row}
    assert {cell for cell in cells if cell.startswith(tuple("=+-@"))} == {"-0.25", "-1"}
    write_workbook({"a/b": WELLS, "A:B": WELLS}, tmp_path / "wells.xlsx")
    assert b"<f>" not in zipfile.ZipFile(tmp_path / "wells.xlsx").read("xl/worksheets/sheet2.xml")


@given(st.text("'=+-@\t1a."))
def test_escaping_is_reversible(text):
    assert unescaped(escaped(pl.Series([text]))).to_list() == [text]


def test_a_table_too_long_for_excel_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"1,048,575.*\.parquet"):
        write_table(pl.select(n=pl.int_range(2**20)), tmp_path / "long.xlsx")
    assert not list(tmp_path.iterdir())


def test_an_input_is_never_overwritten(saved):
    path = saved("drug,dose,viability\nA,1,0.5\n")
    with pytest.raises(InputError, match="one of the inputs"):
        convert(path, output=path)
