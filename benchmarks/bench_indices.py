"""The combination index, shifts, MICs, MuSyC, three drugs, growth rates and `compare`."""

import sys
import time
from functools import partial
from itertools import product
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import polars as pl
from measure import DATA, command_cost, cpu_seconds, report, yardstick
from simulated_indices import Design, crossed, measured, musyc_screen, pair_screen, root

import isobole
from isobole.io.write import write_table
from isobole.ranking.comparison import compare_groups
from isobole.reporting.indices import index_records
from isobole.screen.indices import with_indices
from isobole.synergy.indices.musyc import NAMES
from isobole.synergy.indices.tables import Indices, pair_indices
from isobole.wells.matrices import group_matrices

COUNT, PAIR = 1000, ["drug1", "drug2"]
MODULES = {
    "with_indices": "isobole.screen.analysis",
    "index_records": "isobole.reporting.indices",
    "write_table": "isobole.reporting.report",
}
"""Where each timed function is looked up."""
DESIGNS = {
    "ray of 7, noise 4": Design(ray=True),
    "ray of 5, noise 2, three runs": Design(5, 2, ray=True, noise=0.02, runs=3),
    "ray of 7, uneven noise 6, triplicates": Design(
        ray=True, noise=0.06, uneven=True, replicates=3
    ),
    "ray of 7, three runs that differ": Design(ray=True, runs=3, run_sd=0.15),
    "6 x 6, noise 5, partial effects": Design(6, 3, noise=0.05, bottom=0.3),
    "8 x 8, uneven noise 3": Design(8, 2, noise=0.03, uneven=True),
    "4 x 4, noise 8, duplicates": Design(4, 4, noise=0.08, replicates=2),
    "8 x 8, noise 3, slopes 3 to 8": Design(8, 2, noise=0.03, slopes=(3, 8)),
}


def indices_of(wells, musyc=False):
    grouped = group_matrices(isobole.read_wells(wells, scale="fraction-viability"))
    return pair_indices(grouped, inhibition=90, with_musyc=musyc, seed=0, jobs=1)


def held(table, name, truth, given=None) -> str:
    """The share of the given values whose intervals hold the truth. An empty bound is no bound."""
    lower, upper = (table[f"{name}_{end}"].to_numpy() for end in ("lower", "upper"))
    missed = (truth < lower - 1e-9) | (truth > upper + 1e-9)
    given = table[name].is_not_null().to_numpy() if given is None else given
    return f"{100 - 100 * missed[given].mean():.1f} ({given.sum():,})" if given.any() else ""


def stepped_truth(pairs, design):
    doses = design._replace(replicates=1).grid()
    clear = np.array([pairs.viability(np.outer(d, 1 + 0 * pairs.index)) <= 0.1 for d in doses.T])
    first, second = (
        np.where(clear & (doses[1 - n] == 0)[:, None], doses[n][:, None], np.inf) for n in (0, 1)
    )
    mics = first.min(axis=0), second.min(axis=0)
    index = doses[0][:, None] / mics[0] + doses[1][:, None] / mics[1]
    return (
        mics[0],
        np.where(clear & doses.all(axis=0)[:, None], index, np.inf).min(axis=0),
        np.isfinite(mics).all(axis=0),
    )


def shift_coverage(design) -> str:
    """On Greco's surface. One of constant index would jump at the first trace of a partner."""
    wells, pairs = pair_screen(COUNT, design, greco=True)
    shifts = indices_of(wells).ic50_shifts.filter(slot=1).drop_nulls("fold_shift")
    own, partner = pairs.of(shifts["matrix"].to_numpy()), shifts["partner_dose"].to_numpy()
    half = own.viability(np.array([0 * partner, partner])) / 2
    x = root(lambda x: half - own.viability(np.array([np.exp(x), partner])), 0 * half - 12, 12.0)
    return held(shifts, "fold_shift", own.alone(0.5)[0] / np.exp(x))


def coverage():
    print("| design | ci50 | ci75 | ci90 | DRI at 50% | each mixture | shift | MIC | FIC index |")
    for title, design in DESIGNS.items():
        wells, pairs = pair_screen(COUNT, design)
        found = indices_of(wells)
        row = [held(found.matrices, f"ci{effect}", pairs.index) for effect in (50, 75, 90)]
        half = found.combination_index.filter(effect=50).drop_nulls("dose1")
        own, ratio = pairs.of(half["matrix"].to_numpy()), (half["dose2"] / half["dose1"]).to_numpy()
        alone = own.alone(0.5)
        row.append(held(half, "dri_1", (1 + ratio * alone[0] / alone[1]) / own.index))
        row.append(held(found.mixtures, "ci", pairs.index[found.mixtures["matrix"].to_numpy()]))
        row.append("" if design.ray else shift_coverage(design))
        mic, index, on_scale = stepped_truth(pairs, design)
        row.append(held(found.matrices, "mic_1", mic, np.isfinite(mic)))
        row.append(held(found.matrices, "fici", index, on_scale & np.isfinite(index)))
        print(f"| {title} | {' | '.join(row)} |", flush=True)


def musyc_coverage(count=300):
    for title, design in {
        "6 x 6, noise 5": Design(6, 4, noise=0.05),
        "8 x 8, uneven noise 2": Design(8, 3, noise=0.02, uneven=True),
    }.items():
        wells, truths = musyc_screen(count, design)
        table, every = indices_of(wells, musyc=True).matrices, np.ones(count, bool)
        for name, truth in zip(NAMES, truths, strict=True):
            shares = f"{held(table, name, truth, every)}; with a value, {held(table, name, truth)}"
            report(f"{name}, {title}", shares, "92 to 98")


def triples_and_growth(count=500):
    rng, design = np.random.default_rng(0), Design(noise=0.04)
    matrix, doses = crossed(count, np.array(list(product([0, 0.25, 1, 4], repeat=3))).T)
    alone = 1 / (1 + (doses / rng.lognormal(1.5, 0.4, (3, count))[:, matrix]) ** 1.3)
    mixed, (pair, triple) = doses.all(axis=0), rng.uniform(0.6, 1.1, (2, count))[:, matrix]
    by_pairs = alone.prod(axis=0) * np.where(doses[:2].all(axis=0), pair, 1)
    truth = by_pairs * np.where(mixed, triple, 1)
    expected = {"synergy": alone.prod(axis=0), "emergent": by_pairs}
    for sd in (0, 5):
        shifted = truth + mixed * rng.normal(0, sd / 100, count)[matrix]
        wells = measured(shifted, matrix, doses, design, rng)
        found = isobole.analyze(wells, method="quick", run_sd=sd, keep_bad=True, jobs=1).matrices
        for name, reference in expected.items():
            mean = 100 * (reference - truth)[mixed].reshape(count, -1).mean(axis=1)
            report(
                f"{name} of three, run sd {sd}",
                held(found.drop_nulls("drug3"), name, mean),
                "92 to 98",
            )

    matrix, doses = crossed(count, np.repeat([[0, *3.0 ** np.arange(-3, 4)]], 3, axis=1))
    doublings, floor, ec50 = rng.uniform([1.2, -0.5, 0.3], [3, 0.2, 3], (count, 3)).T
    gr = floor[matrix] + (1 - floor[matrix]) / (1 + (doses[0] / ec50[matrix]) ** 1.5)
    viability = ((gr + 1) / 2) ** doublings[matrix]
    wells = measured(viability, matrix, doses, Design(noise=0.02, uneven=True), rng)
    untreated = pl.col("viability").filter(dose1=0).mean().over("sample")
    wells = wells.with_columns(pl.col("viability") / untreated, untreated=untreated)
    found = isobole.growth(
        wells.with_columns(day0=pl.Series(0.5 ** doublings[matrix]) / pl.col("untreated")).drop(
            "untreated"
        )
    ).metrics
    report("gr50", held(found, "gr50", ec50 * (0.5 / (0.5 - floor)) ** (1 / 1.5)), "92 to 98")
    report("gr_max", held(found, "gr_max", gr.reshape(count, -1)[:, -1]), "92 to 98")


def real_shams():
    """A drug with itself has an index of 1, so these show what the intervals leave out."""
    wells = isobole.read_wells(DATA / "screens" / "cacace_antibiotics.parquet")
    grouped = group_matrices(
        wells.filter(pl.col("drug2").fill_null(pl.col("drug1")) == pl.col("drug1"))
    )
    table = pair_indices(grouped, inhibition=90, with_musyc=False, seed=0, jobs=1).matrices
    report("Cacace's shams: median ci50", table["ci50"].median())
    report("intervals that hold 1", held(table, "ci50", 1))


def real_groups(shuffles=300):
    """Random groups of three lines differ in nothing, so any discovery is false."""
    doses = pl.read_parquet(DATA / "screens" / "oneil_median.parquet")
    efficacy = doses.group_by("sample", *PAIR).agg(value=100 - 100 * pl.col("viability").mean())
    loewe = pl.read_parquet(DATA / "pairs" / "oneil_loewe.parquet")
    for title, values in (("Loewe scores", loewe), ("efficacy", efficacy)):
        samples, found = values["sample"].unique().sort(), []
        for seed in range(shuffles):
            chosen = samples.sample(6, seed=seed, shuffle=True)
            own = values.join(pl.DataFrame({"sample": chosen, "group": list("aaabbb")}), "sample")
            planted = pl.struct(PAIR).rank("dense") % 10 == seed % 10
            moved = own.with_columns(pl.col("value") + 25 * (planted & (pl.col("group") == "a")))
            null, other = (compare_groups(table, PAIR, 0.05) for table in (own, moved))
            found.append([null["differs"].any(), other.filter(planted)["differs"].mean()])
        false, power = 100 * np.mean(found, axis=0)
        report(f"O'Neil's {title}: any discovery; planted found", f"{false:.1f}; {power:.0f}")


def cost():
    """What the indices, their tables and their figures add, timed within one run."""
    decrease, yale = (
        pl.read_parquet(DATA / "screens" / f"{n}.parquet") for n in ("decrease", "yale_pdac")
    )
    one = decrease.filter(pl.col("block") == pl.col("block").first())
    spent = []

    def timed(function, counts=lambda *arguments: True):
        def call(*arguments):
            start, result = time.process_time(), function(*arguments)
            spent.append((time.process_time() - start) * counts(*arguments))
            return result

        return patch.object(sys.modules[MODULES[function.__name__]], function.__name__, call)

    def run(wells):
        spent.clear()
        with TemporaryDirectory() as folder:
            isobole.analyze(wells, jobs=1).write(folder)

    run(one)
    with (
        timed(with_indices),
        timed(index_records),
        timed(write_table, lambda _, path: path.stem in Indices.__annotations__),
    ):
        for title, wells in {
            "DECREASE, 210 matrices of 8 x 8": decrease,
            "one line of Yale PDAC, 3 x 3": yale.filter(
                pl.col("sample") == pl.col("sample").first()
            ),
            "one matrix, in the library": one,
        }.items():
            whole = cpu_seconds(partial(run, wells))
            share = 100 * sum(spent) / (whole - sum(spent))
            report(title, f"{sum(spent) / yardstick():.3f} yardsticks, {share:.1f}%", "at most 10%")
    with TemporaryDirectory() as folder:
        one.write_csv(file := f"{folder}/one.csv")
        whole = command_cost("analyze", file, "-o", f"{folder}/out", "--jobs", 1).cpu_seconds
    report(
        "one matrix, by the command",
        f"{100 * sum(spent) / (whole - sum(spent)):.1f}%",
        "at most 10%",
    )


def comparisons(screens=300):
    """On the samples' values. A tenth of the pairs differ by 25 points."""
    rng = np.random.default_rng(0)
    print("| samples | pairs | variation | false discoveries | found | coverage |")
    for first, second, count, kind in (
        *((3, 3, count, "sd 5") for count in (1, 10, 100)),
        (3, 3, 100, "sd 5, unequal between pairs"),
        (3, 3, 100, "sd 5, a quarter of the variance common to a sample's pairs"),
        (3, 3, 100, "sd 5, all of it common"),
        (3, 8, 100, "sd 7 in the small group and 3.5 in the large"),
        (5, 1, 100, "sd 5"),
    ):
        group, scores = np.repeat(["a", "b"], [first, second]), []
        truth = 25.0 * (np.arange(count) < max(1, count // 10))
        common = 0.25 if "quarter" in kind else 0.99 if "all" in kind.split() else 0
        for _ in range(screens):
            sd = np.where(group == "a", 7, 3.5) if "small" in kind else 5
            sd = sd * (rng.lognormal(-0.16, 0.4, (count, 1)) if "unequal" in kind else 1)
            noise = np.sqrt(1 - common) * rng.normal(size=(count, len(group)))
            noise += np.sqrt(common) * rng.normal(size=len(group))
            pair, sample = np.indices(noise.shape).reshape(2, -1)
            value = (truth[:, None] * (group == "a") + sd * noise).ravel()
            values = pl.DataFrame(
                {"pair": pair, "sample": sample, "group": group[sample], "value": value}
            )
            found = compare_groups(values, ["pair"], 0.05).sort("pair")
            called, lower, upper = (found[n].to_numpy() for n in ("differs", "lower", "upper"))
            false = called[truth == 0].sum() / max(called.sum(), 1)
            scores.append(
                [false, called[truth > 0].mean(), ((lower < truth) & (truth < upper)).mean()]
            )
        shares = " | ".join(f"{100 * share:.1f}" for share in np.mean(scores, axis=0))
        print(f"| {first} and {second} | {count} | {kind} | {shares} |", flush=True)


BENCHMARKS = [
    coverage,
    musyc_coverage,
    triples_and_growth,
    real_shams,
    comparisons,
    real_groups,
    cost,
]
