"""The workbook and the CSV files, as LibreOffice and pandas open them."""

import re
import subprocess
import zipfile

import polars as pl
import pytest

FLAGS = {"of:=TRUE()", "of:=FALSE()"}  # As LibreOffice stores them.
KEYS = ["sample", "drug1", "drug2"]


@pytest.fixture(scope="module")
def folders(analysis, program, tmp_path_factory):
    """The results, and LibreOffice's own copies of three of them."""
    ours, theirs = tmp_path_factory.mktemp("results"), tmp_path_factory.mktemp("opened")
    analysis.write(ours)
    profile = f"-env:UserInstallation={(theirs / 'profile').as_uri()}"
    command = [program("soffice"), profile, "--headless", "--convert-to", "ods", "--outdir", theirs]
    # With no dialog, LibreOffice takes the system's encoding unless it is told: 76 is UTF-8.
    tables = ["--infilter=CSV:44,34,76", ours / "matrices.csv", ours / "cells.csv"]
    for files in ([ours / "results.xlsx"], tables):
        subprocess.run([*command, *files], check=True, capture_output=True)
    return ours, theirs


def test_the_first_sheet_has_a_few_columns_that_explain_themselves(folders, analysis):
    sheet = pl.read_excel(folders[1] / "results.ods")
    assert sheet.width <= 10
    assert sheet.columns[:5] == [
        "Sample",
        "Drug 1",
        "Drug 2",
        "Call",
        "Synergy (points of extra killing)",
    ]
    expected = analysis.contents().ranked
    assert (
        sheet[:, :4].rows() == expected.select(*KEYS, pl.col("call").fill_null("not tested")).rows()
    )
    assert sheet[:, 4].to_list() == pytest.approx(expected["synergy"].to_list(), abs=0.051)
    content = zipfile.ZipFile(folders[1] / "results.ods").read("content.xml").decode()
    assert "How many more points the combinations kill" in content
    assert set(re.findall('table:formula="(.*?)"', content)) <= FLAGS


def test_csv_files_keep_micro_and_run_no_formula(folders, analysis):
    ours, theirs = folders
    pandas = pytest.importorskip("pandas")
    for name in ("matrices", "cells"):
        assert (ours / f"{name}.csv").read_bytes().startswith(b"\xef\xbb\xbf")
        for table in (
            pl.read_excel(theirs / f"{name}.ods"),
            pl.from_pandas(pandas.read_csv(ours / f"{name}.csv")),
        ):
            assert table.columns[0] in ("sample", "matrix")
            assert set(table["unit1"]) == {"µM"}
            assert "'=1+1" in table["drug1"]
            expected = getattr(analysis, name)["synergy"]
            assert table["synergy"].cast(float).sum() == pytest.approx(expected.sum(), 1e-5)
        content = zipfile.ZipFile(theirs / f"{name}.ods").read("content.xml").decode()
        assert set(re.findall('table:formula="(.*?)"', content)) <= FLAGS
