"""`leave_out` gives what the same files give without those wells."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import isobole
from isobole.screen.leaving_out import in_words, rule_for
from isobole.simulation.examples import EXAMPLES


@pytest.fixture(scope="module")
def wells(tmp_path_factory):
    return isobole.read_wells(EXAMPLES["screen"].write(tmp_path_factory.mktemp("screen")))


def without(source, *rules, **options):
    table = pl.DataFrame([{"reason": "a bubble"} | rule for rule in rules])
    return isobole.open_screen(source, leave_out=table, **options)


def test_plates_wells_and_drugs_are_left_out_and_named(wells):
    screen = without(wells, {"plate": "p2"}, {"plate": "P1", "well": "a2"}, {"drug2": "drug-01"})
    has_drug = pl.any_horizontal(pl.col("drug1", "drug2").eq_missing("Drug-01"))
    gone = [pl.col("plate") == "P2", pl.col("plate") + pl.col("well") == "P1A02", has_drug]
    assert_frame_equal(screen.wells, wells.filter(~pl.any_horizontal(gone)))
    counts = [int(entry.outcome.split()[2]) for entry in screen.history()]
    assert counts == [len(wells.filter(one)) for one in gone]
    assert [entry.what for entry in screen.history()] == ["A bubble."] * 3
    assert "Left out 1 well (plate P1, well a2): a bubble." in map(str, screen.notices)


def test_a_condition_matches_in_any_order_and_unit_and_holds_nothing_else():
    rows = [("A", 1, "B", 0.333333), ("A", 1, "B", 1), ("A", 1, None, 0), ("A", 1, "C", 0.333333)]
    rows += [("A", 1, "B", 0.333333), (None, 0, None, 0)]
    table = pl.DataFrame(rows, ["drug1", "dose1", "drug2", "dose2"], orient="row")
    table = table.with_columns(sample=pl.lit("S"), unit=pl.lit("µM"))
    table = table.with_columns(viability=pl.Series([0.1, 0.2, 0.3, 0.4, 0.5, 1.0]))

    def gone(**rule):
        return sorted(set(table["viability"]) - set(without(table, rule).wells["viability"]))

    pair = {"drug1": "B", "dose1": 333, "unit1": "nM", "drug2": "A", "dose2": 1}
    assert gone(**pair) == [0.1, 0.5]
    assert gone(**pair, viability=0.5) == [0.5]
    assert gone(drug1="A", dose1=1) == gone(drug1="B", dose1=0, drug2="A", dose2=1) == [0.3]
    assert gone(dose1=0, dose2=0) == [1.0]
    for other in ("µg/mL", "nMol"):
        with pytest.raises(isobole.InputError, match="No well matches"):
            gone(drug1="A", dose1=1, unit1=other)


def test_the_rule_for_a_well_leaves_out_that_well_alone():
    rows = [("A", 100, "B", 30), ("A", 100, "B", 30), ("A", 100, None, 0), (None, 0, None, 0)]
    table = pl.DataFrame(rows, ["drug1", "dose1", "drug2", "dose2"], orient="row")
    table = table.with_columns(sample=pl.lit("S"), unit=pl.lit("nM"))
    screen = isobole.open_screen(table.with_columns(viability=pl.Series([0.21, 0.22, 0.6, 1.0])))
    for index in range(len(rows)):
        rule = rule_for(screen.wells, index, screen.reading.units)
        assert_frame_equal(
            without(screen.wells, rule).wells, screen.wells.filter(pl.row_index() != index)
        )
    assert "A 100 nM + B 30 nM" in in_words(rule_for(screen.wells, 0, screen.reading.units))


def test_a_control_that_is_left_out_no_longer_sets_the_scale():
    roles = ["negative"] * 2 + ["positive"] * 2 + ["treated"] * 2
    plate = pl.DataFrame({"well": [f"A{n}" for n in range(1, 7)], "role": roles, "sample": "S"})
    plate = plate.with_columns(
        drug1=pl.when(role="treated").then(pl.lit("A")),
        dose1=pl.Series([0, 0, 0, 0, 1, 2]),
        signal=pl.Series([1100, 700, 100, 100, 600, 350]),
    )
    table = pl.concat(plate.with_columns(plate=pl.lit(name)) for name in ("P1", "P2"))
    treated = without(table, {"plate": "P1", "well": "A2"}).wells.filter(role="treated")
    assert np.allclose(treated["viability"], [500 / 1000, 250 / 1000, 500 / 800, 250 / 800])
    bare = [{"plate": "P1", "well": well} for well in ("A1", "A2")]
    with pytest.raises(isobole.InputError, match="Leave out the whole plate"):
        without(table, *bare, {"plate": "P2", "well": "A1"})


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ({"plate": "P9"}, "Leaving out plate P9: No well matches"),
        ({"batch": "1"}, "No well matches"),
        ({"plate": "P1", "reason": None}, "Give a reason"),
        ({}, "Say which wells"),
        ({"plates": "P1"}, "Did you mean plate"),
        ({"drug1": "Drug-01", "dose1": "high"}, "Write a number"),
        ({"dose1": 1}, "Name the drug"),
    ],
)
def test_a_rule_that_cannot_be_meant_is_refused(wells, rule, words):
    with pytest.raises(isobole.InputError, match=words):
        without(wells, rule)


def test_an_open_screen_takes_no_more_options(wells):
    screen = isobole.open_screen(wells)
    for options in ({"plate_map": wells}, {"leave_out": wells}, {"keep_bad": True}):
        with pytest.raises(isobole.InputError, match="open already"):
            isobole.read_wells(screen, **options)


def test_the_command_takes_the_table(wells, command, tmp_path):
    isobole.write_table(wells, tmp_path / "all.csv")
    isobole.write_table(wells.filter(pl.col("plate") != "P3"), tmp_path / "fewer.csv")
    (tmp_path / "out.csv").write_text("Plate,Reason\nP3,contaminated\n")
    leaving = ("--leave-out", tmp_path / "out.csv")
    told = command("summarise", tmp_path / "all.csv", *leaving, "-o", tmp_path / "a.csv")
    command("summarise", tmp_path / "fewer.csv", "-o", tmp_path / "b.csv")
    assert "Left out 128 wells (plate P3): contaminated." in told.err
    assert (tmp_path / "a.csv").read_bytes() == (tmp_path / "b.csv").read_bytes()
