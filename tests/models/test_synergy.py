"""The default model's synergy, against the truth of simulated screens."""

import numpy as np
import polars as pl
import pytest

import isobole
from isobole import InputError
from isobole.models.excess import tuning
from isobole.models.excess.strong import Strong, draw_odds
from isobole.wells.schema import CONDITION, MATRIX

QUICK = isobole.DoseAware(chains=2, draws=30, most_work=0)
IS_SINGLE = pl.col("drug2").is_null()


def with_drug(name):
    return ~IS_SINGLE & (pl.col("drug1").eq(name) | pl.col("drug2").eq(name))


def killing(wells, chosen, share):
    return wells.with_columns(pl.col("viability") * pl.when(chosen).then(1 - share).otherwise(1))


def test_a_strong_synergy_is_believed_from_few_wells():
    tables = []
    for seed in range(4):
        lab = isobole.SimulatedLab(drugs=16, samples=6, synergies=4, seed=seed)
        wells, asked = lab.measure(lab.conditions()), lab.conditions(single_agents=False)
        some = pl.Series(np.random.default_rng(seed).random(len(wells)) < 0.15)
        asked = asked.with_columns(true=lab.synergy(asked)).filter(pl.col("true") > 15)
        tables.append(isobole.predict(wells.filter(some | IS_SINGLE), at=asked, model=QUICK))
    table = pl.concat(tables)
    assert abs((table["synergy"] - table["true"]).mean()) < 3
    inside = table.select(pl.col("true").is_between("synergy_lower", "synergy_upper").mean())
    assert 0.83 < inside.item() < 0.97


def test_a_lone_matrix_keeps_its_synergy():
    lab = isobole.SimulatedLab(drugs=2, samples=1, controls=0, doses=5, synergies=1, seed=1)
    asked = lab.conditions(single_agents=False)
    table = isobole.predict(lab.measure(lab.conditions()), at=asked, model=QUICK)
    assert table["synergy"].mean() == pytest.approx(lab.synergy(asked).mean(), abs=3)


def test_the_steps_for_strong_synergies_follow_their_posterior():
    count, rng = 4000, np.random.default_rng(0)
    strong = Strong(np.arange(count), np.zeros((2, count), int))
    strong.rate, size, precision = 0.1, np.full(count, 0.2), np.full(count, 0.06**-2)
    residual = np.full(count, 0.15)
    for _ in range(30):
        strong.draw(size, residual, precision, np.ones(1), rng)
    multiples = np.append(0, rng.lognormal(0, tuning.STRONG_SPREAD, 100_000))
    prior = np.append(1, np.full(100_000, np.expm1(0.1) / 100_000))
    tails = tuning.NOISE_TAILS
    weights = prior * (1 + ((0.15 - 0.2 * multiples) / 0.06) ** 2 / tails) ** (-(tails + 1) / 2)
    assert strong.values.mean() == pytest.approx(np.average(multiples, weights=weights), abs=0.03)
    assert residual == pytest.approx(0.15 - 0.2 * strong.values, abs=1e-5)


@pytest.mark.parametrize(("hubs", "least", "most"), [(60, 0.75, 1), (4, 0, 0.4)])
def test_a_drug_with_no_hit_loses_its_odds_only_where_hits_gather_on_a_few(hubs, least, most):
    rng, pairs = np.random.default_rng(0), np.array(np.triu_indices(60, 1))
    strong, odds, drawn = Strong(np.arange(len(pairs[0])), pairs), np.ones(60), []
    strong.values[rng.choice(np.flatnonzero(pairs[0] < hubs), 30, replace=False)] = 1
    for _ in range(300):
        drawn.append(odds := draw_odds([strong], odds, rng))
    has_none = ~np.isin(np.arange(60), pairs[:, strong.values > 0])
    assert least < np.mean(drawn, axis=0)[has_none].mean() < most


@pytest.fixture(scope="module")
def plain():
    lab = isobole.SimulatedLab(drugs=14, samples=2, controls=0, synergies=0, seed=1)
    return lab.measure(lab.conditions())


def test_a_wrong_single_agent_is_no_synergy_but_a_third_of_its_partners_is(plain):
    is_wrong = IS_SINGLE & pl.col("drug1").eq("Drug-01")
    helped = [f"Drug-{n:02}" for n in (3, 6, 9, 12)]
    is_real = pl.col("drug1").eq("Drug-02") & pl.col("drug2").is_in(helped).fill_null(False)
    wells = killing(killing(plain, with_drug("Drug-01"), 0.3), is_real, 0.5)
    table = isobole.predict(wells, at=wells.filter(~is_wrong, ~IS_SINGLE), model=QUICK)
    means = table.group_by(MATRIX).agg(pl.mean("synergy"))
    assert means.filter(drug1="Drug-01")["synergy"].max() < 7
    assert means.filter(is_real)["synergy"].min() > 12


def test_one_wild_well_makes_no_hit(plain):
    own = plain.with_row_index().filter(sample="Tumour-1", drug1="Drug-04", drug2="Drug-05")
    for row in own["index"].gather([0, 4, 8]):
        wild = pl.when(pl.row_index() == row).then(-9.0).otherwise("viability")
        wells = plain.with_columns(viability=wild)
        table = isobole.hits(wells, by="synergy", per_sample=True, model=QUICK, keep_bad=True)
        assert table.filter(drug1="Drug-04", drug2="Drug-05")["probability"].max() < 0.5


def test_an_interpolated_single_agent_widens_a_measured_interval(plain):
    """Drug-01 falls from living to dead between its outer doses; the middle is 60% alive."""
    doses = sorted(set(plain.filter(drug1="Drug-01")["dose1"]))
    steep = pl.col("dose1").replace_strict(doses, [1.0, 0.6, 0.1], default=1.0)
    wells = plain.with_columns(
        pl.col("viability") * pl.when(drug1="Drug-01").then(steep).otherwise(1)
    )
    is_middle = pl.col("drug1").eq("Drug-01") & pl.col("dose1").eq(doses[1])
    measured, interpolated = (
        isobole.hits(own, by="synergy", all_doses=True, per_sample=True, model=QUICK, keep_bad=True)
        .filter(is_middle, evidence="measured")
        .select((pl.col("upper") - pl.col("lower")).median())
        .item()
        for own in (wells, wells.filter(~(is_middle & IS_SINGLE)))
    )
    assert measured < 15
    assert interpolated > 40


def test_vinblastine_between_two_tested_doses_is_no_sure_hit(shared_data):
    wells = pl.read_parquet(shared_data / "screens" / "oneil.parquet").filter(sample="OVCAR3")
    table = isobole.hits(wells, by="synergy", all_doses=True, model=QUICK)
    row = table.filter(drug1="Erlotinib", dose1=0.245, drug2="Vinblastine", dose2=0.008)
    assert row["evidence"].item() == "measured"
    assert row["lower"].item() < 10  # The bar for a hit. `analyze` gives 6, from -14 to 27.
    assert table.filter(drug1="MK-8776", drug2="Topotecan")["lower"].max() > 20


def test_a_sample_with_only_single_agents_is_named_and_covered():
    """Each sample's single agents are from another day than its combinations."""
    lab = isobole.SimulatedLab(drugs=16, samples=4, synergies=0)
    wells, rng = lab.measure(lab.conditions()), np.random.default_rng(0)
    error = pl.Series(rng.normal(0, 0.12, len(wells)))
    wells = wells.with_columns(pl.col("viability") + error * IS_SINGLE)
    is_hidden = pl.col("sample").eq("Tumour-2") & ~IS_SINGLE
    with isobole.notices.collected() as notices:
        table = isobole.predict(wells.filter(~is_hidden), at=wells.filter(is_hidden), model=QUICK)
    assert table.select(pl.col("viability").is_between("lower", "upper").mean()).item() > 0.85
    assert [str(n) for n in notices if n.kind == "no-combinations" and "Tumour-2" in str(n)]


def test_yales_hidden_line_is_covered(shared_data):
    wells = pl.read_parquet(shared_data / "screens" / "yale_pdac.parquet")
    wells = wells.select(*CONDITION, "viability")
    is_hidden = pl.col("sample").eq("PANC-1") & ~IS_SINGLE
    table = isobole.predict(wells.filter(~is_hidden), at=wells.filter(is_hidden)[::5], model=QUICK)
    assert (
        0.85 < table.select(pl.col("viability").is_between("lower", "upper").mean()).item() < 0.95
    )


def test_a_drug_in_no_combination_is_named_and_gets_no_synergy_by_chance(plain):
    with isobole.notices.collected() as notices:
        table = isobole.hits(plain.filter(~with_drug("Drug-03")), by="synergy", model=QUICK)
    assert [n for n in notices if n.kind == "no-combinations" and "Drug-03" in str(n)]
    own = table.filter(with_drug("Drug-03"))
    assert own["score"].abs().max() < 3
    assert (own["upper"] - own["lower"]).median() > (table["upper"] - table["lower"]).median()


KINDS = {f"Drug-{n:02}": "abc"[n % 3] for n in range(1, 15)}
IS_A_WITH_B = (
    pl.concat_str(pl.col("drug1", "drug2").replace_strict(KINDS)).is_in(["ab", "ba"])
).fill_null(False)


@pytest.mark.parametrize("has_doses", [True, False])
def test_a_new_drug_borrows_from_those_with_its_mechanism(plain, has_doses, tmp_path):
    wells, column, model = killing(plain, IS_A_WITH_B, 0.4), "synergy", QUICK
    if not has_doses:
        wells = wells.drop_nulls().group_by(MATRIX, maintain_order=True).agg(pl.mean("viability"))
        wells = wells.select(*MATRIX, value=20 * IS_A_WITH_B + 5 * pl.col("viability"))
        column, model = "predicted", None
    sheet, is_new = tmp_path / "drugs.csv", with_drug("Drug-03")
    pl.DataFrame({"Drug": list(KINDS), "MoA": list(KINDS.values())}).write_csv(sheet)
    without, known = (
        isobole.predict(wells.filter(~is_new), at=wells.filter(is_new), model=model, drugs=drugs)
        .select(
            pl.col(column).filter(IS_A_WITH_B).mean() - pl.col(column).filter(~IS_A_WITH_B).mean()
        )
        .item()
        for drugs in (None, sheet)
    )
    assert known > max(without, 0) + 8


def test_a_drug_has_one_mechanism(plain):
    twice = pl.DataFrame({"drug": ["Drug-01", "drug-01"], "mechanism": ["a", "b"]})
    with pytest.raises(InputError, match="drug-01 has two mechanisms"):
        isobole.fit(plain, drugs=twice)


def test_a_finished_screen_informs_a_new_sample_but_is_not_ranked(small_lab):
    own = pl.col("sample") == "Tumour-1"
    singles, prior = small_lab.wells.filter(own, IS_SINGLE), small_lab.wells.filter(~own)
    table = isobole.hits(singles, prior=prior, by="synergy", model=QUICK)
    assert table["drug1", "drug2"].row(0) == small_lab.lab.synergies[0]
    assert table["sample", "evidence"].unique().rows() == [("Tumour-1", "predicted")]
    with pytest.raises(InputError, match="Only one of the two screens has doses"):
        isobole.fit(singles, prior=isobole.summarise(prior))
