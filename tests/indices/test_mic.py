"""MICs and the FIC index, on checkerboards that can be read by eye."""

import numpy as np
import polars as pl
import pytest

import isobole

DOSES = 2.0 ** np.arange(-4, 4)


def board(index, mics=(1, 1)):
    """Clear where the doses' shares of the MICs reach 1 alone, or `index` together."""
    return lambda a, b: 1.0 * (a / mics[0] + b / mics[1] < np.where(a * b > 0, index, 1))


@pytest.fixture
def read(measure, indices_of):
    def row(viability, doses=DOSES, wrong=(), **options):
        wells = measure(viability, doses, doses, noise=0.02)
        for a, b in wrong:
            flipped = pl.when(dose1=a, dose2=b).then(1 - pl.col("viability"))
            wells = wells.with_columns(viability=flipped.otherwise("viability"))
        return indices_of(wells, **options).matrices.row(0, named=True)

    return row


@pytest.mark.parametrize(
    ("index", "verdict"),
    [
        *((index, "synergy") for index in (0.25, 0.5)),
        *((index, "no interaction") for index in (0.5625, 1, 4)),
        (4.25, "antagonism"),
    ],
)
def test_the_least_index_and_its_class(read, index, verdict):
    row = read(board(index))
    assert (row["mic_1"], row["mic_2"], row["fici"], row["fici_class"]) == (1, 1, index, verdict)
    assert (row["design"], row["skipped_wells"], row["fici_note"]) == ("checkerboard", None, None)


def test_its_wells_are_named(read):
    assert read(board(0.375))["fici_wells"] == "0.125 + 0.25; 0.25 + 0.125"


def test_doses_are_shown_as_they_were_typed(measure, command, tmp_path):
    measure(board(0.25), DOSES, DOSES).with_columns(unit=pl.lit("nM")).write_csv(tmp_path / "a.csv")
    outcome = command("analyze", tmp_path / "a.csv", "-o", tmp_path, "--method", "scores")
    assert "1 1 0.25 nM nM synergy 0.125 nM + 0.125 nM" in " ".join(outcome.out.split())


def test_a_mic_off_the_scale_gives_bounds(read):
    row = read(lambda a, b: 1.0 * ((a < 1) & ((a < 0.125) | (b < 2))))
    assert (row["mic_2"], row["mic_2_lower"], row["mic_2_upper"]) == (None, 16, None)
    assert (row["fici"], row["fici_lower"], row["fici_upper"]) == (None, 0.125, 0.25)
    assert row["fici_class"] == "synergy"
    assert row["fici_note"] == "The MIC of B is above the top dose."
    row = read(board(1, (0.01, 1)))
    assert (row["mic_1"], row["mic_1_upper"], row["fici"]) == (None, 0.0625, None)
    assert (row["mic_1_range"], row["fici_class"]) == ("at or below the lowest dose", None)


def test_skipped_wells_are_flagged_and_make_no_synergy(read):
    row = read(board(1), wrong=[(0.125, 0.125), (4, 2)])
    assert (row["fici"], row["skipped_wells"]) == (1, "0.125 + 0.125; 4 + 2")
    row = read(board(1), wrong=[(2, 0)])  # One skip is read as the higher MIC.
    assert (row["mic_1"], row["mic_1_lower"], row["skipped_wells"]) == (4, 1, "1 + 0")


def test_mixtures_that_are_all_far_above_the_mics_are_no_antagonism(measure, indices_of):
    wells = measure(board(1), DOSES, DOSES, keep=lambda a, b: a * b == 0 or min(a, b) >= 4)
    row = indices_of(wells).matrices.row(0, named=True)
    assert row["fici_class"] is None
    assert "may be less" in row["fici_note"]


def test_the_inhibition_is_as_stated(read):
    def graded(a, b):
        return 1 / (1 + (1.3 * (a + b)) ** 2)

    assert (read(graded)["mic_1"], read(graded, inhibition=50)["mic_1"]) == (4, 1)
    with pytest.raises(isobole.InputError, match="percentage"):
        isobole.analyze("any.csv", mic_inhibition=0.9)


def test_intervals_hold_a_mic_that_noise_can_move(measure, indices_of, coverage):
    wells = measure(lambda a, b: 1 / (1 + 11 * (a + b) ** 3), DOSES, DOSES, noise=0.04, samples=200)
    table = indices_of(wells).matrices
    assert (table["mic_1"] != 1).mean() > 0.2
    assert coverage(table, "mic_1", 1) >= 0.92
    assert coverage(table, "fici", 1) >= 0.92


@pytest.mark.parametrize("index", [0.25, 1])
def test_the_shared_checkerboards(shared_data, command, tmp_path, index):
    file = shared_data.parent / "cases/verdicts" / f"fici_{index}.csv"
    assert "FIC index" in command("analyze", file, "-o", tmp_path, "--method", "scores").out
    assert pl.read_csv(tmp_path / "matrices.csv").select("mic_1", "mic_2", "fici").row(0) == (
        1,
        1,
        index,
    )
