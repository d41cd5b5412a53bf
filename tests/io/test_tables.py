import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from isobole import read_measured, read_wells
from isobole.errors import InputError, NoRowsError
from isobole.io import limits
from isobole.io.cells import sheets
from isobole.io.read import read_conditions, read_sheet

CORE = ["sample", "drug1", "dose1", "drug2", "dose2", "viability"]
DOSES = [0, 0.5, 2.5, 12.5]
GRID = [(a, b, round(1 / (1 + a / 2) / (1 + b / 4), 4)) for a in DOSES for b in DOSES]
CLEAN = pl.DataFrame([("786-0", "A", a, "B", b, v) for a, b, v in GRID], CORE, orient="row")


def rows(header=CORE, response=lambda v: v, dose=lambda d: d):
    return [list(header), *(["786-0", "A", dose(a), "B", dose(b), response(v)] for a, b, v in GRID)]


def assert_clean(wells):
    assert_frame_equal(wells.select(CORE), read_wells(CLEAN).select(CORE), check_row_order=False)


@pytest.fixture(params=["small", "large"])
def either_parser(request, monkeypatch):
    if request.param == "large":
        monkeypatch.setattr(sheets, "_SMALL_BYTES", 400)


@pytest.mark.parametrize(
    "header",
    [
        "Cell line|Drug 1|Conc 1|Drug 2|Conc 2|Viability",
        "cell_line_name|drug_row|conc_r|drug_col|conc_c|response",
        "CELL|DrugRow|ConcRow|DrugCol|ConcCol|Response",
        "cell_line|drugA_name|drugA Conc (µM)|drugB_name|drugB Conc (µM)|Relative viability",
        "Strain |Compound A|dose_A_uM|Compound B|Dose B [μM]|survival",
    ],
)
def test_usual_spellings(saved, header):
    assert_clean(read_wells(saved(rows(header.split("|")))))


@pytest.mark.usefixtures("either_parser")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(("separator", "mark"), [(",", "."), (";", ","), ("\t", ","), ("|", ".")])
def test_ways_of_saving(saved, encoding, separator, mark):
    def number(value):
        return str(value).replace(".", mark)

    header, *body = rows(
        ["sample", "drug1", "dose1 (µM)", "drug2", "dose2 (µM)", "viability"], number, number
    )
    messy = [["Screen of 3 May"], [], header, *body[:3], [""] * 6, [], *body[3:], []]
    wells = read_wells(saved(messy, separator=separator, encoding=encoding))
    assert_clean(wells)
    assert set(wells["unit1"].drop_nulls()) == {"µM"}


@pytest.mark.usefixtures("either_parser")
def test_a_bad_cell_is_named_by_file_and_line(saved):
    table = [["Title"], [], *rows()]
    table[6][2] = "ten"
    with pytest.raises(InputError, match=r"bad\.csv: In line 7, dose1 is 'ten'"):
        read_wells(saved(table, "bad.csv"))


@pytest.mark.usefixtures("either_parser")
def test_unquoted_decimal_commas_are_refused(saved):
    with pytest.raises(InputError, match="Line 2 has more cells"):
        read_wells(saved(rows(response=lambda v: str(v).replace(".", ","))))


def test_a_comma_that_could_be_either_needs_the_option(saved):
    path = saved("sample;drug;dose;viability\ns;A;1,250;1\ns;A;2,500;1\n")
    with pytest.raises(InputError, match="decimal"):
        read_wells(path)
    assert read_wells(path, decimal="comma")["dose1"].to_list() == [1.25, 2.5]
    assert read_wells(path, decimal="point")["dose1"].to_list() == [1250, 2500]


def test_units_in_a_cell_a_column_a_row_or_an_option(saved):
    assert_clean(read_wells(saved(rows(dose=lambda d: f"{d * 1000} nM"))))
    header, *body = rows(dose=lambda d: d * 1000)
    assert_clean(read_wells(saved([[*header, "ConcUnit"], *([*row, "nM"] for row in body)])))
    assert_clean(read_wells(saved([header, ["", "", "nM", "", "nM", ""], *body])))
    assert_clean(read_wells(saved([header, *body]), dose_unit="nM"))


def test_a_workbook_keeps_molar_doses_and_skips_notes(saved):
    header = ["sample", "drug1", "dose1 (M)", "drug2", "dose2 (M)", "viability"]
    table = [[], *([None, *row] for row in rows(header, dose=lambda d: d * 1e-12))]
    wells = read_wells(saved({"Notes": [["by hand"]], "Data": table}, "really_xlsx.xls"))
    assert_clean(wells.with_columns(pl.col("dose1", "dose2") * 1e6))


def test_replicates_in_columns_are_rows_and_may_be_ragged(saved):
    combinations = saved(
        "BatchID,cell_line,drugA_name,drugA Conc (µM),drugB_name,drugB Conc (µM),"
        "combination_name,viability1,viability2,viability3,mu/muMax,X/X0\n"
        "1,L,A,1,B,2,A & B,0.5,0.6,,0.1,0.2\n"
    )
    singles = saved(
        "BatchID,cell_line,drug_name,Drug_concentration (µM),viability1,viability2\n"
        "1,L,B,3,1.1,NULL\n"
    )
    assert read_wells([combinations, singles]).select(*CORE[1:], "replicate", "batch").rows() == [
        ("A", 1, "B", 2, 0.5, "1", "1"),
        ("A", 1, "B", 2, 0.6, "2", "1"),
        ("B", 3, None, 0, 1.1, "1", "1"),
    ]


def test_a_column_for_each_drug(saved):
    table = [
        ["Cell", "A (uM)", "B (nM)", "Viability"],
        *(["786-0", a, b * 1000, v] for a, b, v in GRID),
    ]
    assert_clean(read_wells(saved(table)))


def test_columns_named_by_hand(saved, command, tmp_path):
    path = saved(rows(["sample", "first", "x", "drug2", "dose2", "CTG"]))
    with pytest.raises(InputError, match="column"):
        read_wells(path)
    options = ["--column", "drug1=First", "--column", "dose1=x", "--column", "viability=CTG"]
    assert command("convert", path, "-o", tmp_path / "out.csv", *options).status == 0
    assert_clean(read_wells(tmp_path / "out.csv"))


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ("Viability", "could each be the response"),
        ("dose1", "could each be dose1"),
        ("drug4", "no column dose4"),
    ],
)
def test_columns_that_would_be_lost_are_refused(saved, extra, message):
    header, *body = rows([*CORE[:5], "Survival"])
    with pytest.raises(InputError, match=message):
        read_wells(saved([[*header, extra], *([*row, 1] for row in body)]))


@pytest.mark.parametrize(
    ("header", "response"),
    [
        ("viability", lambda v: 100 * v),
        ("viability", lambda v: f"{100 * v}%"),
        ("% inhibition", lambda v: 100 - 100 * v),
        ("inhibition", lambda v: 1 - v),
        ("response", lambda v: 100 * v),
        ("response", lambda v: 100 - 100 * v),
        ("response", lambda v: 1 - v),
    ],
)
def test_the_scale_is_settled_and_stated(saved, caplog, header, response):
    caplog.set_level("INFO")
    table = rows([*CORE[:5], header], response)
    assert_clean(read_wells(saved(table)))
    assert "Read the response as" in caplog.text
    without_untreated = read_wells(saved([table[0], *table[2:]]))
    assert without_untreated["viability"].to_list() == pytest.approx([v for *_, v in GRID[1:]])


@pytest.mark.parametrize(
    ("header", "response", "scale"),
    [
        ("viability", lambda v: 100 - 100 * v, "percent-inhibition"),
        ("inhibition", lambda v: 100 * v, "percent-viability"),
        ("% viability", lambda v: v, "fraction-viability"),
    ],
)
def test_a_contradicted_header_needs_the_option(saved, header, response, scale):
    path = saved(rows([*CORE[:5], header], response))
    with pytest.raises(InputError, match=r"The header says .*scale"):
        read_wells(path)
    assert_clean(read_wells(path, scale=scale))


def test_responses_that_say_nothing_are_refused(saved):
    with pytest.raises(InputError, match="scale"):
        read_wells(saved(rows([*CORE[:5], "response"], lambda v: 50)))


def test_a_dead_matrix_in_percent_is_not_taken_for_fractions():
    treated = CLEAN.filter(pl.col("dose1") > 0, pl.col("dose2") > 0)
    dead = treated.with_columns(viability=pl.Series([3.1, 2.4, 1.2, 2.2, 0.7, -0.9, 0.4, -1.5, 0]))
    with pytest.raises(InputError, match=r"fractions or percentages.*scale"):
        read_wells(dead)
    assert read_wells(dead.rename({"viability": "% viability"}))["viability"].max() < 0.04


def test_samples_on_different_scales_are_refused():
    percent = CLEAN.with_columns(pl.col("viability") * 100, sample=pl.lit("other"))
    with pytest.raises(InputError, match="scale"):
        read_wells(pl.concat([CLEAN, percent]))


@pytest.mark.parametrize("values", [[0.5], [-39.7, 0.4, 3.7], [0.1, 0.2, 0.9, 1.2], [1, 2, 5, 9]])
def test_odd_fractions_pass_through(values):
    wells = CLEAN.head(len(values)) if values[0] == 1 else CLEAN.tail(len(values))
    wells = wells.with_columns(viability=pl.Series(values, dtype=pl.Float64))
    assert read_wells(wells)["viability"].to_list() == values
    assert read_wells(pd.DataFrame(wells.to_dict(as_series=False)))["viability"].to_list() == values


def test_a_block_holds_one_matrix(saved):
    header = "block_id,drug1,drug2,conc1,conc2,viability\n"
    with pytest.raises(InputError, match="Block 7 holds several"):
        read_wells(saved(header + "7,A,B,1,1,.5\n7,A,C,1,1,.5\n"))
    repeats = saved(header + "1,A,B,1,1,.5\n2,A,B,1,1,.6\n")
    assert read_wells(repeats)["sample"].n_unique() == 2
    assert read_wells(repeats, sample_name="L")["sample"].to_list() == ["L", "L"]


def test_files_are_not_pooled_or_counted_twice(saved):
    text = "block_id,drug1,drug2,conc1,conc2,viability\n1,A,B,1,1,{}\n"
    files = [
        saved(text.format(v), f"{name}.csv") for name, v in (("x", 0.5), ("y", 0.6), ("z", 0.6))
    ]
    wells = read_wells(files)
    assert wells["sample"].to_list() == ["x", "y"]
    assert wells["block"].n_unique() == 2


def test_exposure_times_are_not_pooled(saved):
    path = saved("sample,drug,dose,viability,Duration (h)\nL,A,1,.5,24\nL,A,1,.2,72\n")
    assert read_wells(read_wells(path))["sample"].to_list() == ["L (24)", "L (72)"]


def test_conditions_keep_their_rows_and_other_columns(saved):
    path = saved("Cell;Drug 1;Conc 1;Drug 2;Conc 2;note\nL;b;0;A;1,5;007\n")
    assert read_conditions(path).rows() == [("L", "b", 0, "A", 1.5, "007")]
    for read in (read_conditions, read_measured):
        with pytest.raises(NoRowsError):
            read(saved([CORE]))


def test_a_hand_made_sheet(saved):
    path = saved("Our drugs\n\nCompound;Stock (mM);Lot\nA;2,5;007\nB;10 µg/mL;\n")
    table = read_sheet(path, {"drug": ["compound"], "stock": []}, numbers=["stock"])
    assert table.select("drug", "stock", "stock_unit", "Lot").rows() == [
        ("A", 2.5, "mM", "007"),
        ("B", 10, "µg/mL", None),
    ]
    with pytest.raises(InputError, match="no column solvent"):
        read_sheet(path, {"solvent": []}, required=["solvent"])


@pytest.mark.parametrize(
    "limit",
    ["FILE_BYTES", "WORKBOOK_BYTES", "SHEET_CELLS", "DRUGS", "SAMPLES", "MATRIX_CONDITIONS"],
)
def test_limits(saved, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, getattr(limits, limit)._replace(most=0))
    with pytest.raises(InputError, match="the limit is 0"):
        read_wells(saved({"Data": rows()}, "book.xlsx"))


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"\n\n",
        b"PK\x03\x04junk",
        b"PAR1junk",
        b"\x89HDFjunk",
        b"<?xml <",
        bytes(range(256)),
        b'a,"b\n1',
    ],
)
def test_broken_files_get_a_message(command, tmp_path, content):
    (tmp_path / "broken.csv").write_bytes(content)
    outcome = command("convert", tmp_path / "broken.csv", "-o", tmp_path / "out.csv")
    assert outcome.status == 2
    assert "broken.csv" in outcome.err
    assert not (tmp_path / "out.csv").exists()


def test_a_reader_of_your_own(saved, monkeypatch, command, tmp_path):
    class Own:
        def recognises(self, path):
            return path.suffix == ".own"

        def read(self, path):
            return CLEAN

    path = saved("anything", "screen.own")
    assert_clean(read_wells(path, reader=Own()))
    monkeypatch.setattr("isobole.io.recognition._installed_readers", lambda: {"own": Own})
    assert command("convert", path, "-o", tmp_path / "out.csv").status == 0
    assert_clean(read_wells(tmp_path / "out.csv"))


def test_results_keep_their_own_columns_when_read_again(saved):
    path = saved([[*CORE, "synergy", "score", "raw"], ["L", "A", 1, "B", 1, 0.5, 3, "good", "yes"]])
    for read in (read_conditions, read_wells):
        assert read(path).columns == [*CORE, "synergy", "score", "raw"]


def test_a_lone_micro_sign_from_windows(saved):
    path = saved("drug,dose,viability,unit\n" + "A,1,0.5,µM\n" * 9, encoding="cp1252")
    assert set(read_wells(path)["unit1"]) == {"µM"}


def test_names_that_look_alike_are_one_and_footnotes_are_no_wells(saved):
    path = saved("sample,drug,dose,viability\né 1,A,1,.5\ne\u0301\u00a01,A,2,.4\nSee notes\n")
    assert read_wells(path)["sample"].to_list() == ["é 1", "é 1"]


@pytest.mark.parametrize(
    ("header", "response"),
    [("response", lambda v: 1.4 - 0.4 * v), ("inhibition", lambda v: 1.5 - 4 * v)],
    ids=["growth above the control", "an inactive matrix in percent"],
)
def test_weak_evidence_is_not_guessed_from(saved, header, response):
    names, _untreated, *body = rows([*CORE[:5], header], response)
    with pytest.raises(InputError, match="scale"):
        read_wells(saved([names, *body]))
