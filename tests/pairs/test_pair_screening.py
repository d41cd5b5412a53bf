import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import isobole
from isobole.api.summarise import summarise
from isobole.design.registry import STRATEGIES
from isobole.design.starting import DESIGNS, StartingDesign
from isobole.numerics.random import stream
from isobole.wells.connections import with_gaps_noted, with_measured_values
from isobole.wells.space import Space

PAIR = ["sample", "drug1", "drug2"]


def joins_up(pairs, drugs):
    reached = {pairs[0][0]}
    for _ in range(drugs):
        reached |= {drug for pair in pairs if reached & set(pair) for drug in pair}
    return len(reached) == drugs


def designed(screen, name, count, seed=0):
    rows = StartingDesign.named(name).rows(Space.of(screen).encode(screen), count, stream(seed))
    return screen[rows]


def degrees(pairs):
    return np.sort(pl.concat([pairs["drug1"], pairs["drug2"]]).value_counts()["count"].to_numpy())


@given(st.sampled_from(list(DESIGNS)), st.integers(3, 20), st.integers(0, 60), st.integers(0, 99))
def test_designs_are_connected_and_of_the_size_asked(pair_screen, name, drugs, count, seed):
    screen = pair_screen(drugs)
    pairs = designed(screen, name, count, seed).select("drug1", "drug2").rows()
    assert len(set(pairs)) == min(max(count, drugs - 1), len(screen))
    assert joins_up(pairs, drugs)


def test_designs_have_their_shapes(pair_screen):
    screen = pair_screen(60)
    assert set(degrees(designed(screen, "small-world:0", 180))) == {6}
    assert np.sum(degrees(designed(screen, "hub:2", 180)) == 59) == 2
    spread = [
        degrees(designed(screen, n, 180)).std() for n in ("small-world:0.2", "random", "scale-free")
    ]
    assert spread == sorted(spread)


@pytest.mark.parametrize("name", ["hub:0", "hub:x", "small-world:2", "random:1", "ring"])
def test_a_bad_design_is_refused(name):
    with pytest.raises(isobole.InputError, match="design"):
        StartingDesign.named(name)


def test_a_first_round_is_connected_on_every_sample(pair_screen):
    offered = pair_screen(30, 2).drop("value")
    chosen = isobole.recommend(candidates=offered, design="scale-free")
    assert chosen["sample"].value_counts()["count"].to_list() == [44, 44]
    for own in chosen.partition_by("sample"):
        assert joins_up(own.select("drug1", "drug2").rows(), 30)
    with pytest.raises(isobole.InputError, match="15 pairs to join"):
        isobole.recommend(candidates=offered, design="hub", wells_per_plate=10)


@pytest.mark.parametrize("model", ["pairs", "pmf"])
@pytest.mark.parametrize("strategy", sorted(set(STRATEGIES) - {"pdbal-ti"}))
def test_every_strategy_chooses_new_pairs(pair_screen, model, strategy):
    known = pair_screen(14)[:40]
    chosen = isobole.recommend(known, model=model, strategy=strategy, jobs=1)
    assert chosen.select(PAIR).n_unique() == len(chosen) == 5
    assert chosen.join(known, PAIR).is_empty()


@pytest.mark.parametrize("strategy", ["hits", "greedy"])
def test_the_user_says_which_way_is_good(pair_screen, strategy):
    screen = pair_screen(30)
    high, low = (
        isobole.recommend(screen[:200], strategy=strategy, high_is_good=way).join(screen, PAIR)
        for way in (True, False)
    )
    assert low["value"].median() < screen["value"].quantile(0.25)
    assert high["value"].median() > screen["value"].quantile(0.75)


def test_gaps_in_the_design_are_named(caplog):
    rows = [("s", "A", "B", 1.0), ("s", "C", "D", 2.0), ("s", "A", "E", None), ("t", "A", "B", 3.0)]
    measured = pl.DataFrame(rows, [*PAIR, "value"], orient="row")
    isobole.hits(measured, model="pmf")
    assert "no data: E" in caplog.text
    assert "2 disconnected parts: (A, B), (C, D)" in caplog.text
    asked = [("s", "B", "A"), ("s", "A", "C"), ("s", "E", "A"), ("t", "C", "D")]
    noted = with_gaps_noted(pl.DataFrame(asked, PAIR, orient="row"), measured.drop_nulls())
    assert noted["caveat"].to_list() == [
        None,
        "in disconnected parts",
        "no data for E",
        "no data for C or D on this sample",
    ]


def test_a_drug_with_only_blank_rows_can_be_chosen(pair_screen):
    screen = pair_screen(6).with_columns(pl.when(pl.col("drug2") != "D05").then("value"))
    assert isobole.recommend(screen)["drug2"].to_list() == ["D05"]


def test_a_square_matrix_needs_no_sample_name(command, tmp_path):
    (tmp_path / "square.csv").write_text(",A,B,C\nA,,5,7\nB,5,,9\nC,7,9,\n")
    (tmp_path / "at.csv").write_text("drug1,drug2\nB,A\nC,B\n")
    files = tmp_path / "square.csv", "--at", tmp_path / "at.csv", "-o", tmp_path / "out.csv"
    assert command("predict", *files).status == 0
    assert pl.read_csv(tmp_path / "out.csv")["predicted"].to_list() == pytest.approx([5, 9], abs=1)


def test_ranked_pairs_show_what_was_measured():
    rows = [("s", "B", "A", 1.0), ("s", "A", "B", 3.0), ("t", "A", "B", 6.0)]
    measured = pl.DataFrame(rows, [*PAIR, "value"], orient="row")
    ranked = pl.DataFrame({"sample": "s", "drug1": "A", "drug2": ["C", "B"]})
    assert with_measured_values(ranked, measured)["measured"].to_list() == [None, 2]
    assert with_measured_values(ranked.drop("sample"), measured)["measured"].to_list() == [None, 4]


def test_the_guided_curve_can_be_checked_from_the_chosen_pairs(pair_screen, command, tmp_path):
    screen = pair_screen(30)
    screen.write_csv(tmp_path / "pairs.csv")
    options = "--rounds", 6, "--threshold", 45, "--low-is-good", "--jobs", 1
    assert command("simulate", tmp_path / "pairs.csv", "-o", tmp_path, *options).status == 0
    curve, chosen = (
        pl.read_csv(tmp_path / "curve.csv"),
        pl.read_parquet(tmp_path / "chosen.parquet"),
    )
    for row in curve.iter_rows(named=True):
        tested = chosen.filter(pl.col("round") <= row["round"], strategy=row["strategy"])
        assert tested.select(PAIR).n_unique() == row["wells"]
        assert row["share_tested"] == pytest.approx(0.1 + 0.05 * row["round"], abs=0.002)
        found = (tested["value"] < 45).sum() / (screen["value"] < 45).sum()
        assert row["hits_found"] == pytest.approx(found)
    guided, blind = curve.filter(round=6)["hits_found"]
    assert guided > blind + 0.3


def test_accuracy_rises_with_the_share_known_in_every_design(pair_screen):
    result = isobole.simulate(pair_screen(30), study="designs", known=[0.1, 0.6], model="pmf")
    for design in DESIGNS:
        few, many = result.curve.filter(design=design)["r2"]
        assert many > max(few, 0.5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threshold": 1e6}, "No pair is a hit"),
        ({"known": 10}, "between 0 and 1"),
        ({"samples": 1}, "`samples` is not for"),
        ({"study": "hidden", "strategy": "hits"}, "`strategy` is not for"),
    ],
)
def test_options_that_cannot_apply_are_refused(pair_screen, options, message):
    with pytest.raises(isobole.InputError, match=message):
        isobole.simulate(pair_screen(), **options)


def test_wells_are_summarised_to_one_number_a_pair():
    alone = {0: 1.0, 1: 0.9, 2: 0.5}
    wells = pl.DataFrame(
        [
            (
                "s",
                "B",
                one,
                "A",
                other,
                alone[one] * alone[other] - 0.1 * bool(one and other) + error,
            )
            for one in alone
            for other in alone
            for error in (-0.01, 0.01)
        ],
        ["sample", "drug1", "dose1", "drug2", "dose2", "viability"],
        orient="row",
    )
    assert summarise(wells, keep_bad=True).rows() == [("s", "A", "B", pytest.approx(100 - 85 / 3))]
    assert summarise(wells, value="bliss", keep_bad=True)["value"][0] == pytest.approx(10)
