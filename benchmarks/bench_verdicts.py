"""The figures on calls in docs/benchmarks/synergy.md: false ones, missed ones and real controls."""

from itertools import product

import numpy as np
import polars as pl
from bench_synergy import described, measured, ovarian_lines
from measure import DATA, report
from scipy import optimize
from simulated_matrices import Scenario, simulate

from isobole import analyze

CHECKPOINT = ["MK-8776", "AZD1775"]
DAMAGING = ["Gemcitabine", "Topotecan", "SN-38", "Mitomycine", "Doxorubicin", "Etoposide"]
DEAD_PLATE = "CD049CP48786O"


def false_calls(count=100):
    options = {"scale": "fraction-viability"}
    for seed, (kind, runs) in enumerate(product(("sham", "baseline", "stimulant"), (1, 3)), 200):
        wells = simulate(Scenario("6x6", 5, kind=kind, runs=runs), count, seed)[0]
        together = len(measured(wells, **options).hits)
        some = wells.partition_by("sample")[: count // 2]
        alone = sum(len(measured(one, method="quick", **options).hits) for one in some)
        shown = f"{together} of {count}, {alone} of {len(some)}"
        report(f"{kind}, {runs} runs: called in one screen, and one by one", shown, "1%")


def bliss_means(wells):
    """The plain mean excess over the product of the measured single agents, by sample."""
    value = pl.col("viability")
    first, second = (
        wells.filter(pl.col(f"dose{3 - n}") == 0).select("sample", f"dose{n}", value.alias(f"v{n}"))
        for n in (1, 2)
    )
    inside = wells.filter(pl.col("dose1") * pl.col("dose2") > 0)
    inside = inside.join(first, ["sample", "dose1"]).join(second, ["sample", "dose2"])
    means = inside.group_by("sample").agg(mean=(pl.col("v1") * pl.col("v2") - value).mean())
    return means.sort("sample")["mean"].to_numpy()


def threshold_for(scenario, count=20_000):
    """The threshold on Bliss's mean at which 5% of calls are truly false, and its power."""
    null, planted = (
        np.sort(bliss_means(simulate(scenario._replace(effect=effect, planted=1), count, 0)[0]))
        for effect in (0, scenario.effect)
    )
    false, true = (1 - np.searchsorted(values, null) / count for values in (null, planted))
    false *= 1 - scenario.planted
    at = np.argmax(np.append(false <= 0.05 * (false + scenario.planted * true), True)[1:])
    return null[at], true[at]


def compared(scenario, count, seed, **options):
    wells, planted = simulate(scenario, count, seed)[0], round(scenario.planted * count)
    ours = measured(wells, reference="bliss", **options).matrices["call"] == "synergistic"
    theirs = bliss_means(wells) > threshold_for(scenario)[0]
    false = ours[planted:].sum() / ours.sum()
    return f"{ours[:planted].mean():.3f}, {theirs[:planted].mean():.3f}; {false:.3f}"


def power(count=1000, seed=300):
    for design in ("4x4", "6x6"):
        for offset in (0, 5):
            scenario = Scenario(design, 5, offset=offset, effect=30, planted=0.2)
            shown = compared(scenario, count, seed)
            report(
                f"{described(scenario)}: power, ours and Bliss's; false share", shown, "within 0.03"
            )


def power_in_a_window(count=1000, seed=410, **options):
    for design in ("4x4", "6x6"):
        scenario = Scenario(design, 5, planted=0.2, kind="window")

        def shortfall(size, scenario=scenario):
            return threshold_for(scenario._replace(effect=size))[1] - 0.3

        size = optimize.brentq(shortfall, 15, 50, xtol=0.2)
        shown = compared(scenario._replace(effect=size), count, seed, **options)
        report(f"{design}, a window of {size:.0f} points: the same", shown, "0.6")


def strong_hits_among_wild_wells():
    for design in ("4x4", "6x6"):
        scenario = Scenario(design, 5, effect=70, planted=0.1, kind="factor", one_wild=1 / 3)
        called = analyze(simulate(scenario, 500, 500)[0], jobs=1).matrices["call"] == "synergistic"
        shown = f"{called[:50].sum()}, {called[50:].sum()}"
        report(f"{design}, 50 of 500 at 0.3 of Bliss: called, false", shown, "43")


def yales_shams():
    wells = pl.read_parquet(DATA / "screens/yale_pdac.parquet")
    twin = pl.when(pl.col("drug1") == pl.col("drug2")).then(pl.col("drug2") + " twin")
    alone = wells.filter(pl.col("drug2").is_null()).with_columns(pl.col("drug1") + " twin")
    found = measured(pl.concat([wells.with_columns(drug2=pl.coalesce(twin, "drug2")), alone]))
    sham = pl.col("drug2").str.ends_with(" twin")
    shams, called = len(found.matrices.filter(sham)), len(found.hits.filter(sham))
    report(f"Yale: called of {shams} shams", called, "5")
    report(
        "Yale: other matrices that are synergistic",
        len(found.hits.filter(~sham, call="synergistic")),
    )


def checkpoint_pairs():
    names = pl.col("drug1", "drug2")
    found = analyze(ovarian_lines(), jobs=1).matrices.filter(
        pl.all_horizontal(names.is_in(CHECKPOINT + DAMAGING)),
        pl.any_horizontal(names.is_in(CHECKPOINT)),
        sample="OVCAR3",
    )
    report(
        "O'Neil: 13 checkpoint pairs", str(dict(found["call"].value_counts().rows())), "9; no none"
    )


def almanacs_dead_plate():
    wells = pl.read_parquet(DATA / "screens/almanac_786-0.parquet")
    pair = pl.concat_list("drug1", "drug2").list.sort().alias("pair")
    on_it = wells.filter(plate=DEAD_PLATE).select(pair).unique()
    for kept in ((), [DEAD_PLATE]):
        found = analyze(wells, keep_plates=kept, method="quick", jobs=1)
        hits = found.hits.filter(call="synergistic").select(pair).join(on_it, "pair")
        passed = found.quality.plates.filter(plate=DEAD_PLATE)["passed"].item()
        shown = f"{len(hits)}; passed {passed}, a suspect {DEAD_PLATE in found.suspects['name']}"
        report(
            f"ALMANAC, plate {'kept' if kept else 'as found'}: its synergistic pairs", shown, "0"
        )


def local_synergy_in_decrease():
    hits = analyze(DATA / "screens/decrease.parquet", jobs=1).hits.filter(call="synergistic")
    shown = hits.select("sample", "drug1", "drug2", pl.col("^peak_synergy.*$").round())
    report("DECREASE: synergistic, with peaks", str(shown.rows()))


BENCHMARKS = [
    false_calls,
    power,
    power_in_a_window,
    strong_hits_among_wild_wells,
    yales_shams,
    checkpoint_pairs,
    almanacs_dead_plate,
    local_synergy_in_decrease,
]
