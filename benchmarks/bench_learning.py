"""The default model and plate design."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from bench_batchie import CANDIDATES, HOLDOUT, MEASURED
from measure import DATA, command_cost, report

import isobole
from isobole.numerics.accuracy import r_squared
from isobole.simulation.replay import Finished
from isobole.simulation.validation import splits
from isobole.wells.schema import TREATMENTS
from isobole.wells.table import order_pairs

ONEIL = DATA / "screens" / "oneil_median.parquet"
BATCHIE_R2 = 0.851


def r2_of(table):
    return r_squared(*table["viability", "predicted"].to_numpy().T)


def coverage_of(table):
    return table.select(pl.col("viability").is_between("lower", "upper").mean()).item()


def averaged(name):
    """A screen with its replicates averaged."""
    screen = Finished.of(isobole.read_wells(DATA / "screens" / f"{name}.parquet"))
    return screen.conditions, screen.wells(np.arange(len(screen.values)))


def holdout():
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "out.parquet")
        cost = command_cost("predict", MEASURED, "--at", HOLDOUT, "-o", out)
        report("R² from round 15's 69,120 wells", r2_of(pl.read_parquet(out)), "≥ 0.945")
        report("that command, yardsticks", cost.yardsticks, "≤ 10")
        command_cost("predict", MEASURED, CANDIDATES, "--at", HOLDOUT, "-o", out)
        report("R² from all 546 plates", r2_of(pl.read_parquet(out)), "≥ 0.96")


def mean_curve(result, strategy):
    own = result.curve.filter(strategy=strategy).group_by("round").agg(pl.mean("wells", "r2"))
    return own.sort("round")["wells", "r2"].to_numpy().T


def stamped():
    result = isobole.simulate(ONEIL, strategy="uncertainty", repeats=3, full_data=False)
    _, r2 = mean_curve(result, "uncertainty")
    report("stamped plates: first round past 0.851", int(np.argmax(r2 >= BATCHIE_R2)), "≤ 9")
    report(
        "stamped plates: R² at rounds 5, 9 and 10", ", ".join(f"{r2[n]:.3f}" for n in (5, 9, 10))
    )
    report("stamped plates: R² at round 15", r2[-1], "≥ 0.94")


def free():
    strategies = ["uncertainty", "balanced", "random"]
    result = isobole.simulate(
        ONEIL, layout="free", strategy=strategies, rounds=16, repeats=2, full_data=False
    )
    to_reach = {}
    for name in strategies:
        wells, r2 = mean_curve(result, name)
        rising, is_default = np.maximum.accumulate(r2), name == "uncertainty"
        first, to_reach[name] = np.interp([BATCHIE_R2, 0.9], rising, wells, right=np.nan)
        report(f"free layout, {name}: wells to pass 0.851", f"{first:,.0f}", "≤ 3,500" * is_default)
        report(
            f"free layout, {name}: R² at 10,000 wells",
            np.interp(10_000, wells, r2),
            "≥ 0.92" * is_default,
        )
    share = to_reach["uncertainty"] / to_reach["random"]
    report("free layout: wells to reach 0.90, as a share of random's", share, "≤ 0.667")


def screens():
    cases = [
        (name, "matrices")
        for name in ("cacace_antibiotics", "almanac_786-0", "yale_pdac", "ncats_panc1")
    ]
    for name, unit in [*cases, ("oneil_median", "matrices"), ("oneil_median", "pairs")]:
        conditions, wells = averaged(name)
        # One tenth of a small screen is a few dozen matrices, too few to measure coverage.
        folds = 3 if len(wells) < 50_000 else 1
        for share in (0.1, 0.9):
            parts = splits(conditions, unit, 10, share, seed=1)[:folds]
            ours, tensor = (
                pl.concat(
                    isobole.predict(wells.filter(train), at=wells.filter(test), model=model)
                    for train, test in parts
                )
                for model in ("dose-aware", "tensor")
            )
            shown = f"{r2_of(ours):.3f}, {r2_of(tensor):.3f}; {coverage_of(ours):.1%}"
            report(f"{name}, {share:.0%} of {unit}: R², tensor's R²; coverage", shown, "86 to 94%")
            strong = ours.filter(pl.col("synergy").abs() > 15)
            report(
                "its coverage where over 15 points of interaction are predicted",
                f"{coverage_of(strong) or np.nan:.1%} of {len(strong):,}",
            )


def planted_synergy(shares=(0.15, 0.4, 1.0)):
    """Against the simulated lab's true synergy, with all single agents and some combinations."""
    error = pl.col("synergy") - pl.col("true")
    inside = pl.col("true").is_between("synergy_lower", "synergy_upper")
    for share in shares:
        table = pl.concat(_predicted_with_truth(share, seed) for seed in range(200, 206))
        for column in ("true", "synergy"):
            own = table.filter(pl.col(column) > 15).select(error.mean(), inside.mean())
            report(
                f"{share:.0%} of combinations, `{column}` over 15 points: bias; coverage",
                "{:.1f}; {:.0%}".format(*own.row(0)),
            )


def _predicted_with_truth(share, seed):
    lab = isobole.SimulatedLab(drugs=16, samples=6, synergies=4, seed=seed)
    wells, asked = lab.measure(lab.conditions()), lab.conditions(single_agents=False)
    is_measured = pl.Series(np.random.default_rng(seed).random(len(wells)) < share)
    table = isobole.predict(wells.filter(is_measured | pl.col("drug2").is_null()), at=asked)
    return table.with_columns(true=lab.synergy(asked))


def hidden_dose():
    """An inner dose of every drug is hidden. The rival interpolates each matrix in log dose."""
    for name in ("oneil_median", "ncats_panc1"):
        conditions, wells = averaged(name)
        space, y = conditions.space, wells["viability"].to_numpy()
        levels = np.diff(space.first_treatment)
        hidden = space.first_treatment[:-1] + np.random.default_rng(0).integers(1, levels - 1)
        test = np.isin(conditions.first, hidden) | np.isin(conditions.second, hidden)
        asked, rival = conditions[test], 0
        for first, first_share in _neighbours(space, asked.first, hidden):
            for second, second_share in _neighbours(space, asked.second, hidden):
                keys = type(asked).of(space, asked.sample, first, second).keys
                rival += first_share * second_share * y[np.searchsorted(conditions.keys, keys)]
        ours = isobole.predict(wells.filter(~test), at=wells.filter(test))
        shown = f"{r2_of(ours):.3f}, {r_squared(y[test], rival):.3f}"
        report(f"{name}, a dose hidden: R², interpolation's R²", shown, "the higher")


def _neighbours(space, treatments, hidden):
    step = np.isin(treatments, hidden).astype(int)
    below, above, x = treatments - step, treatments + step, space.log_dose
    share = np.where(step, (x[treatments] - x[below]) / (x[above] - x[below] + 1 - step), 0)
    return (below, 1 - share), (above, share)


def selectivity(
    seeds=range(100, 105),
    ways=(("dose-aware", "hits"), ("dose-aware", "uncertainty"), ("tensor", "pdbal")),
):
    screen, shortfalls = order_pairs(isobole.read_wells(ONEIL)), {way: [] for way in ways}
    for seed in seeds:
        lines = (
            np.random.default_rng(seed)
            .choice(screen["sample"].unique().sort(), 7, replace=False)
            .tolist()
        )
        goal = {"targets": lines[:5], "controls": lines[5:]}
        wells = screen.filter(pl.col("sample").is_in(lines))
        is_target, viability = pl.col("sample").is_in(lines[:5]), pl.col("viability")
        index = viability.filter(~is_target).min() - viability.filter(is_target).median()
        truth = wells.group_by(TREATMENTS).agg(true=index).drop_nulls()
        best = truth.group_by("drug1", "drug2").agg(pl.max("true"))["true"].top_k(20).mean()
        for model, strategy in ways:
            chosen = isobole.simulate(
                wells, model=model, strategy=strategy, layout="free", rounds=6, wells_per_plate=69,
                full_data=False, seed=seed, **goal,
            ).chosen  # fmt: skip
            top = isobole.hits(chosen, model=model, candidates=wells, top=20, **goal)
            shortfalls[model, strategy].append(best - top.join(truth, TREATMENTS)["true"].mean())
    for (model, strategy), values in shortfalls.items():
        target = "half of pdbal's, and the lowest" * (strategy == "hits")
        report(
            f"{model} with {strategy}: shortfall of the top 20's selectivity",
            np.mean(values),
            target,
        )


def paper_size():
    lab = isobole.SimulatedLab(drugs=206, samples=16, controls=2, doses=2)
    with tempfile.TemporaryDirectory() as folder:
        measured, out = Path(folder, "measured.parquet"), Path(folder, "out.parquet")
        lab.measure(lab.conditions().sample(54_000, seed=0)).write_parquet(measured)
        ranking = command_cost("hits", measured, "--controls", ",".join(lab.controls), "-o", out)
        for layout in ("free", "stamped"):
            choosing = command_cost("recommend", measured, "--layout", layout, "-o", out)
            cost, memory = (
                choosing.yardsticks + ranking.yardsticks,
                max(choosing.gigabytes, ranking.gigabytes),
            )
            shown = f"{cost:.1f}; {memory:.2f}"
            report(
                f"206 drugs: `recommend --layout {layout}` and `hits`, yardsticks; GB",
                shown,
                "≤ 30; ≤ 2",
            )


# Linux counts this process's memory in a command's peak, so those that report one come first.
BENCHMARKS = [
    paper_size,
    holdout,
    stamped,
    free,
    screens,
    planted_synergy,
    hidden_dose,
    selectivity,
]
