"""Simulated files that could be misread in silence. The drugs are independent in all of them."""

import io
import math
import re
import shlex
import struct
import tomllib
import zipfile
from itertools import product

import polars as pl
import pytest
import xlsxwriter

import isobole
from isobole import read_wells
from isobole.errors import InputError, Question
from isobole.io.cells import sheets
from isobole.io.read import read_sheet, read_source
from isobole.io.reading import recorded
from isobole.notices import collected
from isobole.wells.readouts import DEAD, FOLD_CHANGE, VIABILITY, readout_in

DOSES = [0, 1, 10, 100]
HEADER = ["sample", "drug1", "dose1", "drug2", "dose2"]
NAMES = [["Drug1:", "A"], ["Drug2:", "B"]]


def alive(a, b):
    return 1 / (1 + a / 10) / (1 + b / 30)


def wells(response=lambda v: v, *extra, sample="L"):
    grid = product(DOSES, DOSES)
    return [[sample, "A", a, "B", b, round(response(alive(a, b)), 5), *extra] for a, b in grid]


def matrix(response=lambda v: 100 * v, corner="", dose=lambda d: d):
    lines = ([dose(a), *(round(response(alive(a, b)), 5) for b in DOSES)] for a in DOSES)
    return [[corner, *map(dose, DOSES)], *lines]


def assert_true(table, count=16, unit=1):
    assert table.height == count
    for row in table.iter_rows(named=True):
        doses = {row[f"drug{n}"]: row[f"dose{n}"] * unit for n in (1, 2) if row[f"drug{n}"]}
        expected = alive(doses.pop("A", 0), doses.pop("B", 0))
        assert (row["viability"], doses) == (pytest.approx(expected, abs=1e-3), {})


def answers(source, **options):
    with pytest.raises(Question) as asked:
        read_wells(source, **options)
    return [options | dict(answer.options) for answer in asked.value.answers]


def said(source, kind, **options):
    with collected() as notices:
        read_wells(source, **options)
    return " ".join(str(notice) for notice in notices if notice.kind == kind)


@pytest.mark.parametrize("level", [0.2, 0.65, 0.7, 1.4, 1.6, 2.8, 450, 900_000])
def test_a_raw_matrix_is_divided_by_its_untreated_well(saved, level):
    path = saved(NAMES + matrix(lambda v: level * v))
    assert_true(read_wells(path))
    assert "raw signal" in said(path, "reading")


def test_blanks_beside_or_under_a_raw_matrix_are_subtracted(saved):
    raw = matrix(lambda v: 0.1 + 1.5 * v)
    beside = [[*row, 0.1 if n else "Blank"] for n, row in enumerate(raw)]
    for rows in (beside, [*raw, ["Medium only", 0.09, 0.11]]):
        assert_true(read_wells(saved(NAMES + rows)).filter(pl.col("role") != "positive"))


def test_replicates_side_by_side_may_share_their_row_doses(saved):
    one, other = matrix(lambda v: 900 * v), matrix(lambda v: 500 * v)
    table = read_wells(saved(NAMES + [[*a, "", *b[1:]] for a, b in zip(one, other, strict=True)]))
    assert_true(table, 32)
    assert (table["block"].n_unique(), table["sample"].n_unique()) == (2, 1)


def test_logarithms_that_are_named_in_a_note_or_not_at_all(saved):
    logs = matrix(dose=lambda d: round(math.log10(3 * d), 3) if d else "DMSO")
    assert_true(read_wells(saved([["Doses are log10 µM"], *NAMES, *logs])), unit=1 / 3)
    rows = [["L", "A", dose, "B", 0, 0.5] for dose in (0.477, 1, 1.477, 2, 2.477)]
    path = saved([[*HEADER, "viability"], *rows])
    assert "dose_unit='log10'" in said(path, "log-doses")
    assert read_wells(path, dose_unit="log10", lowest_dose="vehicle")["dose1"].max() == 300


def test_a_level_near_one_is_named_and_one_labelled_viability_is_kept(saved):
    path = saved(NAMES + matrix(lambda v: 1.08 * v))
    assert "scale='raw'" in said(path, "untreated-level")
    assert_true(read_wells(path, scale="raw"))
    for level in (0.65, 1.6):
        kept = read_wells(saved([[*HEADER, "viability"], *wells(lambda v: level * v)]))  # noqa: B023
        assert kept["viability"].max() == level


@pytest.mark.parametrize("label", ["experiment", "Day", "Replicate", "Time (h)", "bio_replicate"])
@pytest.mark.parametrize("header", ["signal", "response"])
def test_each_experiment_has_its_own_controls(saved, label, header):
    rows = wells(lambda v: 12_000 * v, 1) + wells(lambda v: 4_000 * v, 2)
    assert_true(read_wells(saved([[*HEADER, header, label], *rows])), 32)


def test_levels_that_are_near_one_only_on_average_are_asked_about(saved):
    rows = wells(lambda v: 0.8 * v, 1) + wells(lambda v: 1.2 * v, 2)
    path = saved([[*HEADER, "response", "Replicate"], *rows])
    assert_true(read_wells(path, **answers(path)[1]), 32)


def test_a_count_at_seeding_is_not_taken_for_the_result(saved):
    rows = [[*row, 200 + n * 37 % 50] for n, row in enumerate(wells())]
    path = saved([[*HEADER, "final", "cell.count"], *rows])
    assert_true(read_wells(path, **answers(path)[0]))
    path = saved([[*HEADER, "frac_via", "cell.count"], *rows])
    assert "'frac_via' as response.\n  Not used: column 'cell.count'" in said(path, "reading")


@pytest.mark.parametrize(
    ("header", "values", "column"),
    [
        ("Time (h)", (24, 72), "sample"),
        ("hours", ("24 h", "72 h"), "sample"),
        ("Day", (1, 2), "batch"),
        ("Date", ("2026-01-05", "2026-01-09"), "batch"),
        ("Run", ("a", "b"), "batch"),
        ("Operator", ("x", "y"), "batch"),
    ],
)
def test_times_are_samples_and_days_are_runs(saved, header, values, column):
    rows = [row for value in values for row in wells(lambda v: v, value)]
    table = read_wells(saved([[*HEADER, "viability", header], *rows]))
    assert table[column].value_counts()["count"].to_list() == [16, 16]


@pytest.mark.parametrize(("header", "values"), [("Oxygen", ("low", "high")), ("Day", (3, 7))])
def test_a_column_that_would_be_pooled_is_asked_about(saved, tmp_path, header, values):
    rows = [row for value in values for row in wells(lambda v: v, value)]
    path = saved([[*HEADER, "viability", header], *rows])
    apart, runs, ignored = (read_wells(path, **options) for options in answers(path))
    assert set(apart["sample"]) == {f"L ({value})" for value in values}
    assert (runs["batch"].n_unique(), runs["sample"].n_unique()) == (2, 1)
    assert header not in ignored.columns
    for table in (apart, runs, ignored):  # An answer holds for the converted table too.
        isobole.write_table(table, tmp_path / "out.csv")
        assert read_wells(tmp_path / "out.csv")["sample"].equals(table["sample"])


def test_the_hour_of_a_read_splits_no_sample_of_plates_alone(saved):
    rows = [["L", plate, "negative", 1, hours] for plate, hours in (("p", 5.5), ("q", 6))]
    table = read_wells(saved([["sample", "plate", "role", "viability", "hours"], *rows]))
    assert set(table["sample"]) == {"L"}


def test_replicates_say_how_to_become_runs(saved):
    path = saved([[*HEADER, "viability", "Replicate"], *wells(abs, 1), *wells(abs, 2)])
    assert "columns={'run': 'Replicate'}" in said(path, "replicates")
    assert read_wells(path, columns={"run": "Replicate"})["batch"].n_unique() == 2


@pytest.mark.parametrize(
    ("names", "column"), [(("24 h", "72 h"), "sample"), (("Day 1", "Day 2"), "batch")]
)
def test_the_names_of_sheets_keep_them_apart(saved, names, column):
    book = {n: [[*HEADER, "viability"], *wells(lambda v: v**k)] for k, n in enumerate(names, 1)}  # noqa: B023
    table = read_wells(saved(book | {"Mean": book[names[0]][:9]}, "book.xlsx"))
    assert table[column].value_counts()["count"].to_list() == [16, 16]


def test_a_mean_is_no_run_with_or_without_its_title(saved):
    runs = [matrix(lambda v: 100 * v**power) for power in (0.9, 1.2)]  # noqa: B023
    mean = matrix(lambda v: 50 * (v**0.9 + v**1.2))
    for title in ("Mean", "Average of both", ""):
        rows = [["A", "B"], [], *runs[0], [], *runs[1], [], [title], *mean]
        table = read_wells(saved({"Line-Q": rows}, "book.xlsx"))
        assert (table.height, table["block"].n_unique(), *set(table["sample"])) == (32, 2, "Line-Q")


def test_the_nearest_title_names_the_sample(saved):
    for heading in ("Viability assay, 3 May", "JS screen B"):
        table = read_wells(saved([[heading], [], ["Jurkat"], *matrix(corner="A \\ B")]))
        assert set(table["sample"]) == {"Jurkat"}


def test_titles_are_samples_or_a_question(saved):
    def titled(*titles):
        return [row for title in titles for row in ([title], *matrix(corner="A \\ B"), [])]

    assert set(read_wells(saved(titled("A549", "H460 rep 1")))["sample"]) == {"A549", "H460"}
    path = saved([["Cell:", "L"], *titled("low serum", "high serum")])
    assert set(read_wells(path, **answers(path)[0])["sample"]) == {
        "L (low serum)",
        "L (high serum)",
    }
    timed = [[*NAMES, ["Cell:", "L"], ["Duration:", time], *matrix()] for time in ("24 h", "72h")]
    assert set(read_wells(saved(timed[0] + timed[1]))["sample"]) == {"L (24 h)", "L (72 h)"}


@pytest.mark.parametrize(
    "labels",
    [
        [*NAMES, ["ConcUnit:", "nM", "uM"]],
        [["Drug1:", "A", "nM"], ["Drug2:", "B", "uM"]],
        [["Drug1 (columns):", "B (uM)"], ["Drug2 (rows):", "A (nM)"]],
        [["Drug1:", "A"], ["Unit:", "nM"], ["Drug2:", "B"], ["Unit:", "uM"]],
        [["Drug1:", "B (columns)"], ["Drug2:", "A (rows)"], ["ConcUnit:", "uM/nM"]],
        [["Rows:", "A", "nM"], ["Columns:", "B", "uM"]],
    ],
)
def test_labels_are_read_whole(saved, labels):
    table, reading = read_source(saved(labels + matrix()))
    assert table.select(HEADER[1:]).row(6) == ("A", 0.001, "B", 10)
    assert reading.units == {"A": "nM", "B": "uM"}


def test_drugs_are_named_by_an_option(saved):
    assert_true(read_wells(saved(matrix()), drug_names=["A", "B"]))
    table = [["conc1", "conc2", "viability"], *(row[2::2] + row[5:] for row in wells())]
    assert_true(read_wells(saved(table), drug_names=["A", "B"]))


@pytest.mark.parametrize(
    "headers",
    [
        ("A Concentration", "B Concentration"),
        ("conc_A", "conc_B"),
        ("Conc. of A", "Conc. of B"),
        ("Dose (A)", "Dose (B)"),
        ("[A] (uM)", "[B] (uM)"),
        ("A", "B"),
    ],
)
def test_a_dose_column_for_each_drug(saved, headers):
    headers = [re.sub(r"(?<![a-z])([AB])(?![a-z])", r"\1x", header) for header in headers]
    table = read_wells(
        saved([[*headers, "Relative OD600"], *(row[2::2] + row[5:] for row in wells())])
    )
    assert_true(table.with_columns(pl.col("drug1", "drug2").str.strip_suffix("x")))


def test_any_number_of_drugs_may_have_columns(saved):
    header = [f"drug{n}_{field}" for field in ("conc", "name") for n in (1, 2, 3, 4)]
    rows = [[0, a, 0, b, "C", "A", "D", "B", 100 - 100 * v] for _, _, a, _, b, v in wells()]
    assert_true(read_wells(saved([[*header, "inhibition"], *rows])))
    with pytest.raises(InputError, match="more than three drugs"):
        read_wells(saved([[*header, "inhibition"], [1, 1, 1, 1, *"CADB", 50]]))


def test_a_constant_ratio_with_its_responses_side_by_side(saved):
    header = ["A (uM)", "B (uM)", "A Fa", "B Fa", "A+B Fa"]
    ray = [(a, 3 * a) for a in (1, 3, 10, 30, 100)]
    rows = [[a, b, 1 - alive(a, 0), 1 - alive(0, b), 1 - alive(a, b)] for a, b in ray]
    assert_true(read_wells(saved([header, *rows])), 15)
    with pytest.raises(InputError, match="how much of each drug"):
        read_wells(saved([["Dose", "A", "B", "A+B"], *(row[1:] for row in rows)]))


def test_logarithms_are_unlogged(saved):
    logs = matrix(dose=lambda d: round(math.log10(d), 3) if d else "DMSO")
    assert_true(read_wells(saved([*NAMES, ["ConcUnit:", "log10 nM"], *logs])), unit=1000)
    header = ["sample", "drug1", "log10_conc1", "drug2", "log10_conc2", "viability"]
    rows = [
        [s, x, a and math.log10(a * 10), y, b and math.log10(b * 10), v]
        for s, x, a, y, b, v in wells()
    ]
    path = saved([header, *rows])
    assert_true(read_wells(path, **answers(path)[0]), unit=0.1)
    molar = saved(NAMES + matrix(dose=lambda d: math.log10(d) - 6 if d else "vehicle"))
    with pytest.raises(InputError, match="dose_unit='log10 M'"):
        read_wells(molar)
    assert_true(read_wells(molar, dose_unit="log10 M"))


def test_a_vehicle_written_as_the_lowest_dose(saved):
    assert_true(read_wells(saved(NAMES + matrix(dose=lambda d: d or 1e-6))))
    for tiny, level in product((0.01, 0.1), (100, 50_000)):
        path = saved(NAMES + matrix(lambda v: level * v, dose=lambda d: d or tiny))  # noqa: B023
        assert_true(read_wells(path, **answers(path)[0]))


@pytest.mark.parametrize("small", [1 << 20, 300])
@pytest.mark.parametrize(
    "notes",
    [{5: '"bubble'}, {4: '"', 5: '"', 6: '"'}, {4: '"', 5: '"a, b"'}, {3: '5" dish', 9: '"a\nb"'}],
)
def test_a_lone_quotation_mark_swallows_nothing(saved, monkeypatch, notes, small):
    monkeypatch.setattr(sheets, "_SMALL_BYTES", small)
    rows = [[*row, notes.get(n, "")] for n, row in enumerate(wells())]
    assert_true(read_wells(saved([[*HEADER, "viability", "note"], *rows])))


@pytest.mark.parametrize("text", ["μM,100 nM; 1 µM", "Müller, µM", "顺铂,µM", "δ-β,é"])
def test_valid_utf8_is_utf8(saved, text):
    with recorded() as reading:
        table = read_sheet(saved(f'drug,note\nA,"{text}"\n'), {"drug": []})
    assert (table["note"][0], reading.sheets[0].encoding) == (text, "UTF-8")
    assert list(reading.sheets[0].unused) == ["note"]


def test_a_point_that_may_mark_thousands(saved):
    def typed(response):
        rows = matrix(response, dose=lambda d: f"{d * 100:,}".replace(",", "."))
        return saved(NAMES + rows, separator=";")

    path = typed(lambda v: round(100 * v))
    assert read_wells(path, **answers(path)[1])["dose1"].max() == 10_000
    path.write_text(path.read_text().replace(";97;", ";96,8;"))  # Now the decimal mark shows.
    assert read_wells(path)["dose1"].max() == 10_000


@pytest.mark.parametrize("other", [lambda v: 100 - 100 * v, lambda v: 1 - v])
def test_a_sample_on_another_scale(saved, other):
    path = saved([[*HEADER, "response"], *wells(lambda v: 100 * v), *wells(other, sample="M")])
    assert_true(read_wells(path, **answers(path)[0]), 32)


def test_percent_signs_on_some_cells(saved):
    rows = [[*row[:5], f"{100 * row[5]:.2f}%" if row[2] < 100 else row[5]] for row in wells()]
    path = saved([[*HEADER, "viability"], *rows])
    assert_true(read_wells(path, **answers(path)[0]))


def test_cells_formatted_as_percentages_and_cells_with_no_value(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as book:
        sheet, percent = book.add_worksheet(), book.add_format({"num_format": "0%"})
        for line, row in enumerate([[*HEADER, "% viability"], *wells()]):
            sheet.write_row(line, 0, row[:5])
            sheet.write(line, 5, row[5], percent)
        sheet.write_formula("F16", "=1/0", percent, "#DIV/0!")
        sheet.write_formula("F17", "=F2/2", percent, "")
    assert_true(read_wells(path).drop_nulls("viability"), 14)
    assert "F16 (#DIV/0!), F17 (an uncalculated formula)" in said(path, "valueless-cells")


def test_names_are_pointed_out_and_not_merged(saved):
    names = ["ABT-263", "ABT263", "ABT–263", "ABT 263", "2-Sep"]
    path = saved([["drug", "dose", "viability"], *([name, 1, 0.5] for name in names)])
    assert read_wells(path)["drug1"].to_list() == names
    assert all(name in said(path, "similar-names") for name in names[:4])
    assert "2-Sep" in said(path, "date-names")


@pytest.mark.parametrize(
    ("header", "response", "readout", "stored"),
    [
        ("% apoptosis", lambda v: 100 - 80 * v, DEAD, lambda v: 0.8 * v),
        ("Dead (%)", lambda v: 100 - 55 * v, DEAD, lambda v: 0.55 * v),
        ("response", lambda v: 1 / v**0.5, FOLD_CHANGE, lambda v: 1 / v**0.5),
        ("Caspase 3/7", lambda v: 900 / v**0.5, FOLD_CHANGE, lambda v: 1 / v**0.5),
        ("fold change", lambda v: v, VIABILITY, lambda v: v),
    ],
)
def test_the_readout_travels_with_the_wells(saved, tmp_path, header, response, readout, stored):
    isobole.convert(saved([[*HEADER, header], *wells(response)]), output=tmp_path / "wells.csv")
    table = read_wells(tmp_path / "wells.csv")
    assert readout_in(table) == readout
    assert table["viability"].to_list() == pytest.approx([r[5] for r in wells(stored)], abs=1e-3)


def test_every_filled_cell_is_accounted_for(saved):
    rows = [
        ["My notes", "", "", "", "", "", "see page 4"],
        *NAMES,
        *matrix(),
        [],
        ["Mean"],
        *matrix(),
    ]
    (sheet,) = read_source(saved(rows))[1].sheets
    boxes = [cells.box for cells in sheet.used + sheet.passed_over]
    for line, row in enumerate(rows):
        for column in (n for n, text in enumerate(row) if text != ""):
            assert any(b.top <= line <= b.bottom and b.left <= column <= b.right for b in boxes)
    used = {cells.what: str(cells.box) for cells in sheet.used}
    assert (used["dose1"], used["dose2"], used["response"]) == ("A5:A8", "B4:E4", "B5:E8")
    assert "A11:E15" in [str(cells.box) for cells in sheet.passed_over]


def test_printed_answers_work_and_the_saved_reading_gives_them_again(saved, command, tmp_path):
    def week(name):
        rows = wells(abs, "low", 1) + wells(abs, "high", 1)
        rows = [[*row[:5], f"{100 * row[5]:.2f}%" if row[2] else row[5], *row[6:]] for row in rows]
        return saved([[*HEADER, "viability", "Oxygen level", 'a "b"'], *rows], name)

    path, output, options = week("first.csv"), tmp_path / "wells.csv", []
    for _ in range(2):
        asked = command("convert", path, "-o", output, *options)
        assert (asked.status, output.exists()) == (2, False)
        options += shlex.split(re.search(r"(?m)^  .*?: (--.*)", asked.err)[1])
    assert command("convert", path, "-o", output, *options).status == 0
    reading = tmp_path / "wells.reading.toml"
    assert tomllib.loads(reading.read_text())["sheets"][0]["passed_over"][0]["text"] == 'a "b"'
    assert command("convert", week("next.csv"), "-o", output, "--reading", reading).status == 0
    assert set(read_wells(output)["sample"]) == {"L (low)", "L (high)"}
    assert_true(read_wells(output), 32)


def test_a_saved_scale_settles_a_doubt_but_overrules_no_evidence(saved, tmp_path):
    def table(response):
        return saved([[*HEADER, "response"], *wells(response)])

    read_source(table(lambda v: 100 * v))[1].save(path := tmp_path / "reading.toml")
    assert set(read_wells(table(lambda v: 50), reading=path)["viability"]) == {0.5}
    turned = table(lambda v: 100 - 100 * v)
    assert_true(read_wells(turned, **answers(turned, reading=path)[0]))
    path.write_text(path.read_text().replace("percent-viability", "percent-inhibition", 1))
    assert read_wells(table(lambda v: 100 * v), reading=path)["viability"][0] == 0
    for text in ("[options]\nscal = 'raw'", "[options]\nscale = 3", "options = 3", "=", ""):
        path.write_text(text)
        with pytest.raises(InputError, match="reading"):
            read_wells(turned, reading=path)


def test_the_reading_is_saved_with_a_folder_of_results(saved, command, tmp_path):
    assert command("qc", saved(NAMES + matrix()), "-o", tmp_path / "out").status == 0
    assert 'layout = "a dose matrix"' in (tmp_path / "out" / "reading.toml").read_text()


FAR = '<row r="1048576"><c r="XFD1048576"><v>1</v></c></row>'


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (FAR, "reaches XFD1048576"),
        (FAR.replace("XFD", "C"), "reaches C1048576"),
        ('<row r="1048576">' + "<c/>" * 9000 + "<c><v>1</v></c></row>", "Too many cells"),
        (" " * 60_000_000, "Too many bytes"),
        ('<row r="3">' + '<c t="s"><v>0</v></c>' * 16_000 + "</row>", "Too many bytes"),
    ],
    ids=["far", "far down", "with no address", "padded", "one long text many times"],
)
def test_a_workbook_that_would_swell_is_refused(saved, extra, message):
    path = saved({"Data": [["x", "y"], [1, 2]]}, "book.xlsx")
    with zipfile.ZipFile(io.BytesIO(path.read_bytes())) as book:
        parts = {name: book.read(name).decode() for name in book.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as book:
        for name, text in parts.items():
            text = text.replace("<t>x</t>", f"<t>{'x' * 99_000}</t>")
            book.writestr(name, text.replace("</sheetData>", extra + "</sheetData>"))
    with pytest.raises(InputError, match=message):
        read_wells(path)


def far_xls(path):
    """The start of a compound file, and a sheet's DIMENSIONS record."""
    extent = struct.pack("<HHIIHHH", 0x200, 14, 0, 65536, 0, 256, 0)
    path.write_bytes(bytes.fromhex("d0cf11e0a1b11ae1") + extent)


def far_xlsb(path):
    with zipfile.ZipFile(path, "w") as book:
        extent = bytes.fromhex("940110") + struct.pack("<4I", 0, 65535, 0, 255)
        book.writestr("xl/worksheets/sheet1.bin", extent)


def far_xml(path):
    space = "urn:schemas-microsoft-com:office:spreadsheet"
    row = '<Row ss:Index="65536"><Cell ss:Index="256"><Data>stray</Data></Cell></Row>'
    path.write_text(
        f'<?xml version="1.0"?><Workbook xmlns="{space}" xmlns:ss="{space}">'
        f'<Worksheet ss:Name="a"><Table>{row}</Table></Worksheet></Workbook>'
    )


def far_xlsx(path):
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet().write("IV65536", "stray")


@pytest.mark.parametrize("write", [far_xls, far_xlsb, far_xml, far_xlsx])
def test_a_far_cell_is_named_in_every_format_of_excel(tmp_path, write):
    write(tmp_path / "book")
    with pytest.raises(InputError, match=r"reaches IV65536.*Delete stray cells"):
        read_wells(tmp_path / "book")


@pytest.mark.parametrize("row", [76_924, 100_000])
def test_a_cell_far_below_a_narrow_sheet_is_refused(tmp_path, row):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as book:
        book.add_worksheet().write(f"Z{row}", "stray")
    with pytest.raises(InputError, match=f"reaches Z{row}"):
        read_wells(path)


def test_sparse_text_and_opendocument_are_refused(saved, tmp_path):
    with pytest.raises(InputError, match="Too many cells"):
        read_wells(saved("drug,dose,viability\n" + "\n" * 9000 + "," * 9000 + "1\n"))
    with zipfile.ZipFile(path := tmp_path / "book.ods", "w") as book:
        row = '<table:table-row table:number-rows-repeated="1000000"><table:table-cell '
        cell = 'table:number-columns-repeated="1000" office:value-type="float"/>'
        book.writestr("content.xml", f"<table:table >{row}{cell}")
    with pytest.raises(InputError, match="Too many cells"):
        read_wells(path)
