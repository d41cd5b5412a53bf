"""Finding the strongest synergies with few wells."""

import mechanisms
import numpy as np
import polars as pl
from measure import DATA, report

import isobole
from isobole.numerics.accuracy import r_squared
from isobole.wells.schema import CONDITION
from isobole.wells.space import Space

_COLUMNS = [*CONDITION, "viability"]
_TARGETS = {
    "almanac_786-0": "0.55, 0.75, 0.85",
    "yale_pdac": "0.42, 0.55, 0.65",
    "cacace_antibiotics": "0.18, 0.22, 0.25",
}


def _screen(name):
    return pl.read_parquet(DATA / "screens" / f"{name}.parquet").drop_nulls("drug1")


def _found(name, wells, truth=None):
    for strategies, repeats in ((["hits", "probing"], 3), (["random"], 1)):
        result = isobole.simulate(
            wells.select(_COLUMNS), study="discovery", strategy=strategies, repeats=repeats,
            truth=None if truth is None else truth.select(_COLUMNS), keep_bad=True, jobs=1,
        )  # fmt: skip
        for strategy in strategies:
            own = result.curve.filter(pl.col("round").is_in([2, 5, 7]), strategy=strategy)
            rounds = own.group_by("round", maintain_order=True).agg("hits_found")["hits_found"]
            shown = ", ".join(f"{r.mean():.3f} ({r.min():.2f} to {r.max():.2f})" for r in rounds)
            target = _TARGETS[name] * (strategy == "hits")
            report(f"{name}, {strategy}: found at 4, 10 and 20%", shown, target)


def almanac():
    wells = _screen("almanac_786-0")
    _found("almanac_786-0", wells.filter(pl.col("plate").ne_missing("CD049CP48786O")))


def yale():
    _found("yale_pdac", _screen("yale_pdac"))


def cacace():
    wells, is_first = _screen("cacace_antibiotics"), pl.col("bio_replicate") == 1
    _found("cacace_antibiotics", wells.filter(is_first), wells.filter(~is_first))


def loewe():
    result = isobole.simulate(
        DATA / "pairs" / "oneil_loewe.parquet",
        study="discovery", strategy="hits", threshold=10, rounds=9, repeats=5, jobs=1,
    )  # fmt: skip
    for number, target in ((4, "0.60"), (9, "0.80")):
        own = result.curve.filter(round=number)
        found = own["hits_found"]
        shown = f"{found.mean():.3f} ({found.min():.2f} to {found.max():.2f})"
        report(f"O'Neil's Loewe hits, {own['share_tested'].mean():.1%} tested", shown, target)


def hidden_line():
    wells = _screen("yale_pdac").select(_COLUMNS)
    for line in wells["sample"].unique().sort():
        is_hidden = pl.col("sample").eq(line) & pl.col("drug2").is_not_null()
        table = isobole.predict(wells.filter(~is_hidden), at=wells.filter(is_hidden), jobs=1)
        inside = table.select(pl.col("viability").is_between("lower", "upper").mean()).item()
        report(f"Yale, {line}'s combinations hidden: coverage", f"{inside:.1%}", "85 to 95%")


def hidden_drug(fits=3, together=4):
    """Twelve drugs, four at a time, have their single agents measured and no combination."""
    oneil = _screen("oneil").filter(pl.col("sample").is_in(["CAOV3", "OVCAR3"]))
    cacace = _screen("cacace_antibiotics").filter(pl.col("sample").str.contains("Newman"))
    for name, wells, known in (
        ("O'Neil", oneil, mechanisms.ONEIL),
        ("Cacace", cacace, mechanisms.CACACE),
    ):
        _with_mechanisms(name, wells.select(_COLUMNS), known, (fits, together))


def _with_mechanisms(name, wells, known, hidden):
    wells = wells.group_by(CONDITION).agg(pl.median("viability").clip(-0.2, 1.5)).sort(pl.all())
    wells = wells.filter(pl.col("drug1").ne_missing(pl.col("drug2")))
    known = {drug: known[drug] for drug in Space.of(wells).drugs if drug in known}
    rng, model = np.random.default_rng(0), isobole.DoseAware(chains=2, most_work=0)
    shuffled = dict(zip(known, rng.permutation(list(known.values())).tolist(), strict=True))
    every = isobole.fit(wells, model="bliss", keep_bad=True).predict(wells)
    wells = wells.with_columns(
        observed=100 * (every["predicted"].clip(0, 1) - wells["viability"].clip(0, 1))
    )
    groups, figures = rng.choice(list(known), hidden, replace=False).tolist(), []
    for sheet in (None, known, shuffled):
        parts = []
        for drugs in groups:
            count = pl.sum_horizontal(pl.col("drug1", "drug2").is_in(drugs))
            count *= pl.col("drug2").is_not_null()
            measured, asked = wells.filter(count == 0).drop("observed"), wells.filter(count == 1)
            own = isobole.predict(
                measured, at=asked, model=model, drugs=sheet, keep_bad=True, jobs=1
            )
            parts.append(own.with_columns(hidden=pl.lit(drugs[0])))
        table = pl.concat(parts)
        means = table.group_by("hidden", "sample", "drug1", "drug2").agg(
            pl.mean("synergy", "observed")
        )
        correlation = means.select(pl.corr("synergy", "observed")).item()
        figures.append((correlation, r_squared(*table["viability", "predicted"].to_numpy().T)))
    for n, (what, target) in enumerate((("r of matrices' synergy", "+0.15"), ("R²", "-0.01"))):
        shown = ", ".join(f"{own[n]:.3f}" for own in figures)
        report(f"{name}, drugs hidden: {what} with no, true and shuffled mechanisms", shown, target)


def unfound(seeds=range(100, 110)):
    """Simulated searches, after rounds of 1% of the combinations."""
    ratios = {2: [], 3: [], 4: []}
    for seed in seeds:
        lab = isobole.SimulatedLab(drugs=40, samples=3, controls=0, synergies=16, seed=seed)
        measured = lab.measure(lab.conditions()).filter(pl.col("drug2").is_null())
        size, fit = {"samples": 3, "plates_per_sample": 1, "wells_per_plate": 70}, None
        for number in range(max(ratios) + 1):
            fit = isobole.fit(measured, jobs=1)
            if number in ratios:
                found, left = fit.strong_synergies()
                ratios[number].append((left, len(lab.strong_synergies()) - found))
            chosen = fit.recommend(strategy="hits", by="synergy", **size)
            measured = pl.concat([measured, lab.measure(chosen.select(CONDITION))])
    for number, own in ratios.items():
        close = sum(true / 2 <= estimate <= 2 * true for estimate, true in own)
        shown = f"{close} of {len(own)}: " + ", ".join(f"{a:.0f}/{b:.0f}" for a, b in own)
        report(f"unfound after round {number}: within a factor of two", shown, "8 of 10")


BENCHMARKS = [almanac, yale, cacace, loewe, hidden_line, hidden_drug, unfound]
