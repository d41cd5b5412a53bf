import polars as pl
from polars.testing import assert_frame_equal

from isobole.wells.matrices import group_matrices, offsets
from isobole.wells.table import as_wells

COLUMNS = ["drug1", "dose1", "drug2", "dose2", "viability", "batch", "block", "plate"]


def grouped(*rows):
    table = pl.DataFrame(rows, schema=COLUMNS, orient="row").with_columns(sample=pl.lit("S"))
    return group_matrices(as_wells(table))


def singles_of(found, run, slot):
    return found.singles.filter(curve=found.runs[f"curve{slot}"][run])["viability"].to_list()


ROWS = [
    ("A", 1.0, "B", 1.0, 0.30, "x", "1", "p"),
    ("B", 2.0, "A", 1.0, 0.20, "x", "1", "q"),
    ("A", 1.0, "B", 1.0, 0.35, "y", "2", "r"),
    ("A", 1.0, None, 0.0, 0.61, "x", "1", "p"),
    ("A", 1.0, None, 0.0, 0.62, "x", "9", "p"),
    ("B", 1.0, None, 0.0, 0.71, "x", "9", "q"),
    ("B", 1.0, None, 0.0, 0.72, "x", "9", "s"),
    ("B", 2.0, None, 0.0, 0.51, "x", "9", "s"),
    ("B", 1.0, None, 0.0, 0.73, "y", "8", "t"),
    (None, 0.0, None, 0.0, 1.02, "x", "9", "p"),
]


def test_plates_do_not_split_a_matrix_and_batches_are_runs():
    found = grouped(*ROWS)
    assert found.matrices.rows() == [(0, "S", "A", "B")]
    assert offsets(found.combinations["run"], 2).tolist() == [0, 2, 3]


def test_single_agents_come_from_the_nearest_level_and_gaps_from_the_next():
    found = grouped(*ROWS)
    assert found.runs.select("singles1", "singles2", "untreated").rows() == [
        ("block", "plate and batch", "plate"),
        ("sample", "batch", "sample"),
    ]
    assert singles_of(found, 0, 1) == [0.61]
    assert singles_of(found, 0, 2) == [0.71, 0.51]
    assert singles_of(found, 1, 1) == [0.61, 0.62]
    assert singles_of(found, 1, 2) == [0.73]


def test_order_of_rows_does_not_matter():
    assert_frame_equal(grouped(*ROWS).cells(), grouped(*ROWS[::-1]).cells())


def test_matrix_without_single_agents_is_kept():
    found = grouped(ROWS[0])
    assert found.runs["curve1"].to_list() == [None]
    assert found.cells().rows() == [(0, 1.0, 1.0, 0.3, 1)]


def test_table_without_combinations_has_no_matrices():
    assert grouped(ROWS[3]).cells().is_empty()


def test_within_a_block_the_runs_own_plates_are_nearest():
    found = grouped(*ROWS, ("A", 1.0, None, 0.0, 0.99, "x", "1", "s"))
    assert singles_of(found, 0, 1) == [0.61]


def test_runs_scattered_over_many_plates_share_their_batchs_controls():
    plates = "pqrstu"
    found = grouped(
        *(("A", 1.0 + n, "B", 1.0, 0.3, "x", None, plate) for n, plate in enumerate(plates[:5])),
        *(("A", 1.0 + n, "C", 1.0, 0.3, "x", None, plate) for n, plate in enumerate(plates[1:])),
        *(("B", 1.0 + n, "C", 1.0, 0.3, "x", None, plate) for n, plate in enumerate(plates[:4])),
        *((None, 0.0, None, 0.0, 1.0, "x", None, plate) for plate in plates),
    )
    assert found.runs["untreated"].to_list() == ["batch", "batch", "plate"]
    assert found.controls["control"].to_list() == [0] * 6 + [1] * 4
