"""Differences between groups of samples."""

from itertools import combinations, product

import numpy as np
import polars as pl
import pytest
from scipy import stats

import isobole
from isobole.ranking.comparison import compare_groups

GROUPS = pl.DataFrame({"sample": list("abcdef"), "KRAS": ["mutant"] * 3 + ["wild type"] * 3})


def as_values(grid, groups):
    pair, sample = np.indices(grid.shape).reshape(2, -1)
    group = np.array(list(groups))[sample]
    return pl.DataFrame({"pair": pair, "sample": sample, "group": group, "value": grid.ravel()})


@pytest.mark.parametrize(("groups", "pooled"), [("xxxyyy", True), ("xxxyyyyy", False)])
def test_one_pair_gets_a_t_test(groups, pooled):
    values = np.random.default_rng(0).normal(size=(1, len(groups)))
    row = compare_groups(as_values(values, groups), ["pair"], 0.05).row(0, named=True)
    expected = stats.ttest_ind(values[0, :3], values[0, 3:], equal_var=pooled)
    assert row["q_value"] == pytest.approx(expected.pvalue)
    assert (row["lower"], row["upper"]) == pytest.approx(expected.confidence_interval())


@pytest.mark.parametrize(("common", "power"), [(0, 0.8), (0.5, 0.8), (0.99, 0.4)])
def test_false_discoveries_power_and_coverage(common, power):
    """`common` is the share of the variance that a sample gives all of its pairs alike."""
    random, truth, scores = np.random.default_rng(1), 25.0 * (np.arange(40) < 4), []
    for _ in range(200):
        noise = (1 - common) ** 0.5 * random.normal(size=(40, 6)) + common**0.5 * random.normal(
            size=6
        )
        values = as_values(5 * noise + np.outer(truth, [1, 1, 1, 0, 0, 0]), "xxxyyy")
        found = compare_groups(values, ["pair"], 0.05).sort("pair")
        called, held = found["differs"], (found["lower"] < truth) & (found["upper"] > truth)
        scores.append([called[4:].sum() / max(called.sum(), 1), called[:4].mean(), held.mean()])
    false, found, coverage = np.mean(scores, axis=0)
    assert false <= 0.065
    assert found >= power
    assert 0.92 <= coverage <= 0.98


def test_pairs_that_vary_with_their_level_make_no_false_discoveries():
    random, false = np.random.default_rng(2), []
    for _ in range(100):
        level = random.exponential(4, (300, 1))
        grid = level + (1 + level) * random.normal(size=(300, 6))
        found = compare_groups(as_values(grid, "xxxyyy"), ["pair"], 0.05)
        false.append(found["differs"].any())
    assert np.mean(false) <= 0.08


@pytest.fixture(scope="module")
def screen():
    """A + B is synergistic in the mutants alone."""
    random, rows = np.random.default_rng(0), []
    for sample, pair, x, y in product("abcdef", combinations("ABC", 2), *[(0, 0.1, 0.2, 0.4)] * 2):
        boost = 0.25 * (sample < "d" and pair == ("A", "B") and x * y > 0)
        rows.append((sample, *pair, x, y, random.normal(1 / (1 + x) / (1 + y) - boost, 0.02)))
    return pl.DataFrame(
        rows, ["sample", "drug1", "drug2", "dose1", "dose2", "viability"], orient="row"
    )


def test_the_command_finds_the_planted_pair(screen, command, tmp_path):
    screen.write_csv(tmp_path / "screen.csv")
    GROUPS.with_columns(pl.col("sample").str.to_uppercase()).write_csv(tmp_path / "lines.csv")
    files = tmp_path / "screen.csv", "--groups", tmp_path / "lines.csv", "-o", tmp_path / "out"
    outcome = command("compare", *files, "--by", "kras", "--jobs", 1)
    assert "of 3 comparisons show a difference in synergy" in outcome.out, outcome.err
    best = pl.read_csv(tmp_path / "out" / "comparison.csv").row(0)
    assert best[:4] == ("A", "B", "mutant", "wild type")
    assert best[4] == pytest.approx(25, abs=3)
    assert best[7] < 1e-4


def test_efficacy_is_compared_at_shared_doses_and_wells_are_not_samples(screen):
    def compared(wells):
        return isobole.compare(wells, groups=GROUPS, by="KRAS", measure="efficacy").table

    once = compared(screen)
    assert once["difference"][0] == pytest.approx(25, abs=2)
    higher = screen.filter(sample="a", dose1=0.4).with_columns(dose1=9.0, viability=0.0)
    again = screen.with_columns(pl.col("viability") + 1e-9)
    more = compared(pl.concat([screen, higher, again]))
    assert more["lower"].to_list() == pytest.approx(once["lower"].to_list(), abs=1e-4)


def test_one_number_a_pair_and_three_groups():
    values = pl.DataFrame({"sample": list("abcdef"), "drug1": "A", "drug2": "B"})
    values = values.with_columns(value=pl.Series([1.0, 3, 11, 13, 5, 99]))
    groups = GROUPS.with_columns(KRAS=pl.Series(["x", "x", "y", "y", "z", None]))
    result = isobole.compare(values, groups=groups, by="KRAS")
    assert result.table.sort("group1", "group2")["difference"].to_list() == [-10, -3, 7]
    assert "Left out the samples that have no KRAS: f." in map(str, result.notices)
    lone = isobole.compare(values, groups=groups[[0, 2]], by="KRAS").table.row(0, named=True)
    assert (lone["difference"], lone["q_value"]) == (-10, None)
    assert "One sample a group" in lone["note"]


@pytest.mark.parametrize(
    ("groups", "by", "message"),
    [
        (GROUPS, "KRAZ", "Did you mean KRAS"),
        (GROUPS.rename({"sample": "name"}), "KRAS", "needs a column sample"),
        (GROUPS[:3], "KRAS", "needs two groups"),
        (GROUPS.with_columns(sample=pl.lit("a")), "KRAS", "more than one group"),
    ],
)
def test_a_wrong_table_of_groups_is_refused(screen, groups, by, message):
    with pytest.raises(isobole.InputError, match=message):
        isobole.compare(screen, groups=groups, by=by)


def test_synergy_without_single_agents_points_to_efficacy(screen):
    mixtures = screen.filter(pl.col("dose1") * pl.col("dose2") > 0)
    with pytest.raises(isobole.InputError, match="efficacy"):
        isobole.compare(mixtures, groups=GROUPS, by="KRAS", scale="fraction-viability")
