"""What the report says, and the files that the commands write."""

import os
import subprocess
import sys
import zipfile

import polars as pl
import pytest
import xlsxwriter

import isobole
from isobole.reporting import page
from isobole.reporting.contents import Contents
from isobole.reporting.report import write_report
from isobole.simulation.lab import SimulatedLab


def test_findings_name_the_planted_hit_and_the_failed_plate(analysis, lab, tmp_path, words):
    assert lab.synergies == [("Drug-03", "Drug-05")]
    text = words(write_report(tmp_path, Contents(analysis=analysis)))
    assert "1 of 30 combinations is synergistic." in text
    assert "The surest is ../x + Drug-05 in Tumour-1" in text
    assert "1 of 5 plates failed, and is left out: P3-Normal-1." in text
    assert "Repeat the failed plate." in text
    assert f"Polars {pl.__version__}" in text
    assert "with seed 0" in text


def test_a_ranking_counts_only_likely_hits(everything, tmp_path, words):
    chances = pl.Series("probability", [0.99, 0.95, 0.5])
    evidence = pl.Series("evidence", ["measured", "predicted", "predicted"])
    hits = everything.hits.head(3).with_columns(chances, evidence)
    text = words(write_report(tmp_path, Contents(analysis=everything.analysis, hits=hits)))
    assert "2 of 3 combinations are very likely hits." in text
    assert "1 of them is only predicted." in text
    assert "were measured for 2 of them, and showed synergy for 1 in at least one sample." in text


def test_a_replay_compares_its_strategies(everything, tmp_path, words):
    text = words(write_report(tmp_path, Contents(curve=everything.curve)))
    assert "“uncertainty” leads." in text
    assert "It needs 300 wells to match what random reaches with 600 wells." in text


def test_guided_screening_is_judged_by_the_hits_it_finds(tmp_path, words):
    found = {"hits": [0.1, 0.92, 1], "random": [0.1, 0.4, 1]}
    curve = pl.DataFrame(
        {"model": "pairs", "strategy": name, "seed": 0, "round": n, "share_tested": tested}
        | {"hits_found": shares[n], "r2": 1 - shares[n]}
        for name, shares in found.items()
        for n, tested in enumerate([0.1, 0.4, 1])
    )
    text = words(write_report(tmp_path, Contents(curve=curve)))
    assert "92% of them, by testing 40% of pairs." in text
    assert "“hits” leads." in text
    assert "R²" not in text


def test_a_wrong_single_agent_is_suspected(tmp_path, words):
    lab = SimulatedLab(drugs=14, samples=1, controls=0, synergies=0)
    wells = lab.measure(lab.conditions())
    involved = pl.any_horizontal(pl.col("drug1", "drug2") == "Drug-07") & (pl.col("dose2") > 0)
    skewed = wells.with_columns(pl.col("viability") * pl.when(involved).then(0.6).otherwise(1))
    for screen, warned in ((skewed, True), (wells, False)):
        result = isobole.analyze(screen, method="scores", jobs=1)
        text = words(write_report(tmp_path, Contents(analysis=result)))
        assert ("Drug-07 is in 10 of the first 10" in text) == warned


def test_workbook_keeps_names_as_text_and_numbers_as_numbers(full_report, analysis):
    book = full_report.with_name("results.xlsx")
    with zipfile.ZipFile(book) as parts:
        sheets = [parts.read(name) for name in parts.namelist() if "worksheets/" in name]
    assert not any(b"<f>" in sheet or b"<hyperlink" in sheet for sheet in sheets)
    keys = ["sample", "drug1", "drug2"]
    table = pl.read_excel(book, sheet_name="Matrices").sort(keys)
    expected = analysis.matrices.sort(keys)
    assert table.select(keys).equals(expected.select(keys))
    assert table["synergy"].to_list() == pytest.approx(expected["synergy"].to_list())
    assert table["synergy"].min() < 0


def test_the_workbook_explains_its_headings(full_report):
    book = full_report.with_name("results.xlsx")
    with zipfile.ZipFile(book) as parts:
        notes = "".join(parts.read(n).decode() for n in parts.namelist() if "xl/comments" in n)
    assert "How many more points the combinations kill" in notes
    sheets = pl.read_excel(book, sheet_id=0)
    assert notes.count("<comment ") == sum(map(len, (s.columns for s in sheets.values()))) - 1


def test_csv_files_escape_names_reversibly(analysis, tmp_path):
    analysis.write(tmp_path)
    raw = pl.read_csv(tmp_path / "matrices.csv")
    assert "'=1+1" in raw["drug1"]
    assert raw["synergy"].min() < 0
    assert isobole.read_table(tmp_path / "matrices.csv")["drug1"].equals(analysis.matrices["drug1"])


def test_from_an_excel_matrix_to_its_report(command, tmp_path, words):
    doses = [0, 0.1, 0.3, 1, 3, 10]
    rows = [["Drug1:", "A"], ["Drug2:", "B"], ["ConcUnit:", "uM"], ["", *doses]]
    rows += [[b, *(100 / (1 + a) / (1 + b) / (1 + 30 * a * b) for a in doses)] for b in doses]
    with xlsxwriter.Workbook(tmp_path / "matrix.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
    outcome = command("analyze", tmp_path / "matrix.xlsx", "-o", tmp_path / "out", "--jobs", 1)
    assert outcome.status == 0, outcome.err
    assert "Do the drugs interact?" in words(tmp_path / "out" / "report.html")


SCREENS = {
    "no single agents": lambda w: w.drop_nulls("drug2"),
    "one dose of each": lambda w: w.filter(
        (pl.col(f"dose{n}") == pl.col(f"dose{n}").max().over(f"drug{n}")) for n in (1, 2)
    ),
    "scattered wells": lambda w: w.sample(fraction=0.15, seed=0),
    "no plates or units": lambda w: w.filter(role="treated").drop("plate", "well", "unit"),
    "no well names": lambda w: w.drop("well"),
    "a sham pair": lambda w: w.with_columns(pl.col("drug2").replace("Drug-05", "=1+1")),
    "three drugs": lambda w: w.with_columns(
        drug3=pl.when(drug2="Drug-05").then(pl.lit("C")),
        dose3=(pl.col("drug2") == "Drug-05").fill_null(False).cast(float),
    ),
}


@pytest.mark.parametrize("kind", SCREENS)
@pytest.mark.parametrize("method", ["quick", "scores"])
def test_any_screen_gets_a_report(wells, kind, method, tmp_path, words):
    screen = SCREENS[kind](wells.filter(batch=1, sample="Tumour-1"))
    result = isobole.analyze(screen, method=method, jobs=1)
    for contents in (Contents(analysis=result), Contents(quality=result.quality)):
        assert "Can it be trusted?" in words(write_report(tmp_path, contents))


@pytest.mark.parametrize(
    ("rows", "answer"),
    [
        (pl.col("batch") == 3, "does not pass"),
        (pl.col("drug2").is_null() & (pl.col("batch") == 1), "the screen passes"),
    ],
)
def test_qc_reports_on_plates_without_matrices(wells, command, tmp_path, rows, answer, words):
    isobole.write_table(wells.filter(rows), tmp_path / "wells.csv")
    assert command("qc", tmp_path / "wells.csv", "-o", tmp_path).status == 0
    assert answer in words(tmp_path / "report.html")


def test_writing_a_report_does_not_import_plotly():
    check = "import sys, isobole.reporting.report; sys.exit('plotly' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0


def test_records_are_the_same_in_batches(analysis, tmp_path, monkeypatch):
    monkeypatch.setattr(page, "_RECORDS_A_PACK", 4)

    def records(batch):
        monkeypatch.setattr(page, "_RECORDS_A_BATCH", batch)
        packs = page.packs_in(write_report(tmp_path, Contents(analysis=analysis)))
        return [record for number in range(8) for record in packs(f"matrix-{number}")]

    whole = records(32)
    assert len(whole) == 30
    assert records(12) == whole


def test_a_table_with_no_plates_or_batches_has_a_report(lab, tmp_path, words):
    wells = lab.measure(lab.conditions()).with_columns(unit=pl.lit("uM"))
    isobole.qc(wells, jobs=1).write(tmp_path)
    assert "Doses in µM." in words(tmp_path / "report.html")


def test_a_report_of_an_analysis_loads_no_model_of_a_whole_screen():
    script = "import sys, isobole.reporting.report; print(*sys.modules)"
    paths = os.pathsep.join(sys.path)
    loaded = subprocess.check_output(
        [sys.executable, "-c", script], env=os.environ | {"PYTHONPATH": paths}, text=True
    )
    slow = ("isobole.models.registry", "isobole.screen.fit", "plotly", "matplotlib")
    assert not set(slow) & set(loaded.split())
