"""Files on which an earlier release went wrong. Their kinds are generated in the other tests."""

import polars as pl
import pytest

from isobole import read_wells
from isobole.errors import InputError, Question
from isobole.notices import collected

VELORINIB = ("Velorinib", 0.1, "Tazumycin", 0.3)
NO_UNIT = ("Velorinib", 100, "Tazumycin", 300)
SOFTMAX = "softmax-export/{}.txt softmax-export/map.csv"
GDR = " ".join(f"gdr-untreated-template/{n}" for n in ("manifest.xlsx", "QZ00.csv", "QZ01.csv"))
EXCEL = ("Trametinib", 0.001, "Navitoclax", 0.03)


@pytest.fixture
def cases(shared_data):
    return lambda names: [shared_data.parent / "cases" / "files" / name for name in names.split()]


@pytest.mark.parametrize(
    ("names", "answer", "count", "samples", "condition", "viability"),
    [
        ("raw-od-matrix/dense.csv", None, 36, 1, VELORINIB, 0.331),
        ("raw-od-matrix/thin.csv", None, 36, 1, VELORINIB, 0.328),
        ("batches-normalised-together/screen.csv", None, 312, 1, NO_UNIT, 0.322),
        ("raw-column-beats-normalised/table.csv", None, 36, 1, VELORINIB, 0.317),
        (SOFTMAX.format("with_groups"), None, 192, 1, VELORINIB, 0.326),
        (SOFTMAX.format("plate_form"), None, 192, 1, VELORINIB, 0.326),
        (SOFTMAX.format("column_form"), None, 192, 1, VELORINIB, 0.326),
        ("log-doses/matrix.csv", None, 36, 1, VELORINIB, 0.322),
        ("log-doses/table.csv", 0, 36, 1, NO_UNIT, 0.322),
        ("inch.csv", None, 16, 1, ("T", 10, "N", 10), 0.021),
        ("ditto.csv", None, 16, 1, ("T", 10, "N", 10), 0.021),
        ("thou_de_matrix.csv", 1, 16, 1, ("Tram", 1, "Nav", 10), 0.12),
        ("two_durations.csv", None, 32, 2, ("Tram", 10, "Nav", 10), 0.011),
        ("time_Time8.csv", None, 32, 2, ("T", 0.1, "N", 10), 0.5 * (0.588 + 0.038)),
        ("runs_by_day.xlsx", None, 108, 1, EXCEL, 0.690),
        ("runs_by_replicate.xlsx", None, 108, 1, EXCEL, 0.690),
        ("stacked_with_mean.xlsx", None, 108, 1, EXCEL, 0.690),
        ("titled_matrices.xlsx", None, 108, 3, EXCEL, 0.690),
        ("side_by_side.xlsx", None, 108, 1, EXCEL, 0.690),
        ("raw_counts.xlsx", None, 108, 1, EXCEL, 0.690),
        ("two_units.csv", None, 16, 1, ("Tram", 0.01, "Nav", 1), 0.068),
        ("unit_beside.csv", None, 16, 1, ("Tram", 0.01, "Nav", 1), 0.068),
        ("rowcol_label.csv", None, 16, 1, ("Nav", 10, "Tram", 1), 0.068),
        ("mixed_dir_long.csv", 0, 48, 3, ("T", 10, "N", 1), 0.068),
        ("pct_some.csv", 0, 16, 1, ("T", 10, "N", 1), 0.068),
        ("pctfmt.xlsx", None, 16, 1, ("Tram", 10, "Nav", 1), 0.068),
        ("read.csv map_nc.csv", None, 96, 1, ("Trametinib", 10, "NC", 1), 0.068),
        ("d300e_report.xml d300e_read.csv", None, 96, 1, ("Bortezomib", 0.3, "MEN", 10), 0.0104),
        (
            "d300e_tabular_only.xml d300e_read.csv",
            None,
            96,
            1,
            ("Bortezomib", 0.3, "MEN", 10),
            0.0104,
        ),
        ("stacked-matrices/replicates.xlsx", None, 72, 1, NO_UNIT, 0.327),
        (
            "stacked-matrices/names_like_headers.csv",
            None,
            36,
            1,
            ("Compound 1", 0.1, "Compound 2", 0.3),
            0.326,
        ),
        (
            "dose-column-named-for-drug/checkerboard.xlsx",
            None,
            108,
            1,
            ("VLR", 100, "TZM", 300),
            0.323,
        ),
        ("four-drug-columns/pairs.csv", None, 70, 1, ("Velorinib", 100, "Dumaxine", 100), 0.260),
        ("fixed-ratio-wide/ray.csv", None, 18, 1, ("Velorinib", 80, "Tazumycin", 240), 0.341),
        (GDR, None, 132, 1, VELORINIB, 0.321),
    ],
)
def test_right_values(cases, names, answer, count, samples, condition, viability):
    options = {}
    if answer is not None:
        with pytest.raises(Question) as asked:
            read_wells(cases(names))
        options = asked.value.answers[answer].options
    wells = read_wells(cases(names), **options)
    assert (wells.height, wells["sample"].n_unique()) == (count, samples)
    own = wells.filter(**dict(zip(("drug1", "dose1", "drug2", "dose2"), condition, strict=True)))
    assert own["viability"].mean() == pytest.approx(viability, abs=0.0015)
    assert not wells.select(pl.col("drug1").str.contains("1:30").any()).item()


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("errcell_matrix.xlsx", "C6 (#DIV/0!)"),
        ("formula_matrix.xlsx", "B6 (an uncalculated formula)"),
        ("hyphen.csv", "ABT-263 and ABT263 and ABT–263"),
        ("dates.xlsx", "drugs are dates"),
    ],
)
def test_warnings(cases, name, words):
    with collected() as notices:
        read_wells(cases(name))
    assert any(notice.is_warning and words in str(notice) for notice in notices)


@pytest.mark.parametrize("name", ["far_cell.xlsx", "far_cell_no_dimension.xlsx"])
def test_far_cells(cases, name):
    with pytest.raises(InputError, match="Delete stray cells"):
        read_wells(cases(name))
