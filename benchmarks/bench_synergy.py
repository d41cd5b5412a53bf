"""The figures of docs/benchmarks/synergy.md."""

import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from measure import DATA, command_cost, cpu_seconds, report, yardstick
from simulated_matrices import Scenario, simulate

from isobole.api.analyze import analyze, fit_matrix
from isobole.numerics.diagnostics import convergence
from isobole.numerics.nuts import CHAINS
from isobole.synergy.calls import ADDITIVE, BORDERLINE, HITS
from isobole.synergy.classical import classical_scores
from isobole.wells.matrices import group_matrices
from isobole.wells.schema import MATRIX
from isobole.wells.table import as_wells, order_pairs

SUMMARIES = ["dss_1", "dss_2", "rVUS_f", "rVUS_p0", "VUS_delta", "VUS_syn", "VUS_ant"]
REFERENCE_FILES = (
    "mathews_DLBCL ONeil_A375_raw_2pairs ONeil_semisynthetic ONeil_ovarian_10pairs decrease_4pairs"
)


def measured(wells, **options):
    """With no call withheld for quality, so that the statistics answer for themselves."""
    return analyze(wells, keep_bad=True, jobs=1, **options)


def reference_experiments():
    for name in REFERENCE_FILES.split():
        table = pl.read_csv(DATA / "reference" / f"{name}.csv", infer_schema_length=None)
        for names, wells in table.group_by(MATRIX, maintain_order=True):
            yield "|".join(names), wells.with_columns(drug1=pl.lit("A"), drug2=pl.lit("B"))


def against_reference():
    reference = pl.read_csv(DATA / "reference/reference_posteriors.csv", null_values="NA")
    timings = pl.read_csv(DATA / "reference/peer_timings.csv", null_values="NA")
    fit_matrix(next(reference_experiments())[1], draws=100).quantities()
    rows = []
    for name, wells in reference_experiments():
        start = time.process_time()
        posterior = fit_matrix(wells, preset="paper")
        quantities = posterior.quantities()
        seconds = time.process_time() - start
        draws = np.array([quantities[summary.lower()] for summary in SUMMARIES])
        ess = convergence(draws.reshape(len(draws), -1, CHAINS).T)[1].min()
        peer = timings.row(by_predicate=pl.col("experiment") == name, named=True)
        stored = dict(
            reference.filter(experiment=name).select("quantity", pl.struct("mean", "sd")).rows()
        )
        means, sds = np.array([list(stored[summary].values()) for summary in SUMMARIES]).T
        factor = stored["log_bayes_factor"]["mean"]
        rows.append(
            {
                "name": name,
                "design": {11: "O'Neil design", 5: "6 x 6", 7: "8 x 8"}[peer["n1"]],
                "sound": peer["divergences"] <= 100,
                "mean": np.abs((draws.mean(axis=1) - means) / sds).max(),
                "sd": np.abs(draws.std(axis=1) / sds - 1).max(),
                "factor": abs(posterior.log_bayes_factor() - factor) / max(0.5, 0.05 * abs(factor)),
                "speed": ess / seconds / (peer["min_ess_summaries"] / peer["nuts_cpu_s"]),
                "scale": yardstick() / peer["yardstick_cpu_s"],
            }
        )
    table = pl.DataFrame(rows)
    sound = table.filter("sound")
    report(f"{len(sound)} sound fits: largest gap in a mean, in sds", sound["mean"].max(), "0.15")
    report("largest relative gap in an sd", sound["sd"].max(), "0.2")
    report("largest gap in a log Bayes factor, over its tolerance", sound["factor"].max(), "1")
    for (design,), part in table.group_by("design", maintain_order=True):
        speed, target = part["speed"].median(), "150" if "Neil" in design else "30"
        shown = f"{speed * part['scale'][0]:.0f} in yardsticks, {speed:.0f} in seconds"
        report(f"{design}: effective draws for the time, over bayesynergy's", shown, target)


def ovarian_lines():
    wells = pl.read_parquet(DATA / "screens/oneil.parquet")
    return wells.filter(pl.col("sample").is_in(["CAOV3", "OVCAR3"]))


def real_screen():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        ovarian_lines().write_parquet(folder / "screen.parquet")
        next(reference_experiments())[1].write_csv(folder / "one.csv")
        ones = [
            command_cost("analyze", folder / "one.csv", "-o", folder / str(n)) for n in range(4)
        ]
        report("one matrix through the command, seconds", min(c.cpu_seconds for c in ones), "2")
        command_cost("analyze", folder / "one.csv", "-o", folder / "0", "--method", "quick")
        tables = {}  # With the short chains' kernel now compiled too.
        for method, target in (("auto", "8"), ("nuts", ""), ("quick", "")):
            options = "--method", method, "--jobs", 1
            cost = command_cost(
                "analyze", folder / "screen.parquet", "-o", folder / method, *options
            )
            tables[method] = pl.read_csv(folder / method / "matrices.csv", infer_schema_length=None)
            shown = f"{cost.yardsticks:.1f} yardsticks, {cost.cpu_seconds:.1f} s"
            report(f"{len(tables[method]):,} matrices by {method}", shown, target)
    full = tables.pop("nuts")
    report("nuts: R-hat 1.05 and ESS 400", (full["status"] == "ok").mean(), "0.99")
    for method, table in tables.items():
        report(f"{method} beside nuts", closeness(table, full), "95% of calls and of ends")


def closeness(table, full):
    """The same call among those that either gives one, and the further of an interval's ends."""
    shares = []
    for calls in (HITS, (*HITS, BORDERLINE, ADDITIVE)):
        called = table["call"].is_in(calls) | full["call"].is_in(calls)
        same = table["call"].eq_missing(full["call"]).filter(called)
        shares.append(f"{same.sum()} of {len(same)}")
    gaps = [(table[end] - full[end]).abs() for end in ("synergy_lower", "synergy_upper")]
    gap = pl.DataFrame(gaps).max_horizontal()
    in_full = (table["status"] != "approximate").sum()
    return (
        f"{in_full} of {len(table):,} in full; same call {shares[0]} hits, {shares[1]} but `none`; "
        f"ends within 0.5 for {(gap <= 0.5).mean():.1%}, 95% within {gap.quantile(0.95):.2f}"
    )


def other_screens():
    """Parts of screens that the short chains were not tuned to, with a new seed for a baseline."""
    yale, almanac, cacace = (
        pl.read_parquet(DATA / f"screens/{name}.parquet")
        for name in ("yale_pdac", "almanac_786-0", "cacace_antibiotics")
    )
    screens = {
        "Yale, PL45": among_some_drugs(yale.filter(sample="PL45"), 28),
        "ALMANAC, 786-0": among_some_drugs(almanac, 28),
        "Cacace": among_some_drugs(cacace.filter(sample="S. aureus Newman"), 18),
    }
    for name, wells in screens.items():
        with tempfile.TemporaryDirectory() as folder:
            run = partial(analyze, wells, checkpoint=Path(folder, "fits"), jobs=1)
            full = run(method="nuts").matrices
            report(f"{name}: the default", closeness(run().matrices, full), "95% and 95%")
            report("nuts with another seed", closeness(run(method="nuts", seed=1).matrices, full))


def among_some_drugs(wells, count):
    drugs = pl.concat([wells["drug1"], wells["drug2"]]).drop_nulls().unique().sort()
    chosen = drugs.sample(count, seed=0).implode()
    return wells.filter(pl.all_horizontal(pl.col("drug1", "drug2").is_in(chosen).fill_null(True)))


NULLS = (
    Scenario("6x6", 5),
    Scenario("6x6", 10, rising_noise=True, wild=0.05, offset=5),
    Scenario("4x4", 10, offset=5),
    Scenario("8x8", 3, wild=0.05),
    Scenario("diagonal", 5, rising_noise=True, wild=0.05, offset=5),
    Scenario("shifted", 8, rising_noise=True, offset=5),
    Scenario("4x4", 5, runs=2),
)


def described(scenario):
    parts = [scenario.design, f"noise {scenario.noise:g}", "wild wells" * (scenario.wild > 0)]
    parts += [
        f"offsets {scenario.offset:g}" * (scenario.offset > 0),
        f"{scenario.runs} runs" * (scenario.runs > 1),
    ]
    return ", ".join(filter(None, parts))


def no_interaction(count=500, scenarios=NULLS):
    for seed, scenario in enumerate(scenarios):
        table = measured(simulate(scenario, count, seed)[0]).matrices
        excluded = ((table["synergy_lower"] > 0) | (table["synergy_upper"] < 0)).sum()
        shown = f"{excluded}, {table['call'].is_in(HITS).sum()}"
        report(f"{count} null, {described(scenario)}: exclude 0, called", shown, "35, 5")


PLANTED = (
    Scenario("6x6", 5, offset=5, effect=30),
    Scenario("6x6", 8, rising_noise=True, wild=0.05, offset=5, effect=30),
    Scenario("4x4", 5, offset=8, effect=30, runs=2),
    Scenario("shifted", 8, rising_noise=True, offset=5, effect=30),
)


def planted_effects(count=500, scenarios=PLANTED):
    for seed, scenario in enumerate(scenarios, 100):
        wells, truth = simulate(scenario, count, seed)
        table = measured(wells, method="quick").matrices
        covered = (table["synergy_lower"].to_numpy() <= truth) & (
            truth <= table["synergy_upper"].to_numpy()
        )
        report(f"planted, {described(scenario)}: coverage", covered.mean(), "0.92 to 0.98")


def agreement(first, second):
    """The share of matrices whose two separate analyses differ by no more than they imply."""
    both = first.matrices.join(second.matrices, MATRIX).drop_nulls(["synergy", "synergy_right"])
    reaches = [(both[f"synergy_upper{s}"] - both[f"synergy_lower{s}"]) / 2 for s in ("", "_right")]
    inside = (both["synergy"] - both["synergy_right"]) ** 2 <= reaches[0] ** 2 + reaches[1] ** 2
    return f"{inside.mean():.3f} of {len(both)}; run sd {first.run_variation}"


def held_out_repeats(count=1000):
    wells = order_pairs(ovarian_lines().filter(sample="CAOV3"))
    blocks = pl.col("block").rank("dense").over(MATRIX)
    repeated = wells.with_columns(number=blocks).filter(pl.col("number").max().over(MATRIX) > 1)
    halves = (
        measured(pl.concat([repeated.filter(number=n).drop("number"), wells.filter(block=-1)]))
        for n in (1, 2)
    )
    report("CAOV3: held-out repeats within the intervals", agreement(*halves), "0.88 to 0.98")

    wells = order_pairs(pl.read_parquet(DATA / "screens/cacace_antibiotics.parquet"))
    pairs = wells.filter(pl.col("drug1") != pl.col("drug2"), pl.col("bio_replicate") <= 2)
    pairs = pairs.group_by(MATRIX).agg(pl.col("bio_replicate").n_unique()).filter(bio_replicate=2)
    chosen = pairs.sort(MATRIX).sample(count, seed=0)
    wells = pl.concat([wells.join(chosen, MATRIX, how="semi"), wells.filter(dose2=0)])
    halves = (measured(wells.filter(bio_replicate=n)) for n in (1, 2))
    report("Cacace: biological replicates within the intervals", agreement(*halves), "0.88 to 0.98")


def from_the_diagonal(**options):
    wells = pl.read_parquet(DATA / "screens/decrease.parquet")
    wells = order_pairs(wells.with_columns(sample=pl.format("{} {}", "sample", "block")))
    ranks = [
        pl.col(dose).replace(0, None).rank("dense").over("sample", "drug2")
        for dose in ("dose1", "dose2")
    ]
    wells = wells.with_columns(hidden=(ranks[0] != ranks[1]).fill_null(False))
    result = measured(wells.filter(~pl.col("hidden")), **options)
    cells = result.cells.join(result.matrices.select("matrix", "sample", "bliss"), "matrix")
    hidden = wells.filter("hidden").join(cells, ["sample", "dose1", "dose2"])
    for own, other in (("dose1", "dose2"), ("dose2", "dose1")):
        alone = cells.filter(pl.col(other) == 0).select(
            "sample", own, pl.col("measured").alias(f"at_{own}")
        )
        hidden = hidden.join(alone, ["sample", own])
    bliss = hidden["at_dose1"] * hidden["at_dose2"] - hidden["bliss"] / 100
    errors = [
        100 * ((guess - hidden["viability"]) ** 2).mean() ** 0.5
        for guess in (hidden["fitted"], bliss)
    ]
    shown = "{:.2f}, {:.2f}".format(*errors)
    report(
        f"{len(hidden):,} hidden wells, RMSE in points: ours, Bliss plus mean excess",
        shown,
        "lower",
    )
    inside = hidden["viability"].is_between(hidden["predicted_lower"], hidden["predicted_upper"])
    report("inside the 95% predictive interval", inside.mean(), "0.90")


def classical_speed():
    wells = as_wells(simulate(Scenario("4x4", 5, effect=20), 300_000, 0)[0])
    classical_scores(group_matrices(wells.head(16)))
    seconds = cpu_seconds(lambda: classical_scores(group_matrices(wells)))
    report("classical scores of 300,000 4 x 4 matrices, yardsticks", seconds / yardstick(), "100")


BENCHMARKS = [
    against_reference,
    real_screen,
    other_screens,
    no_interaction,
    planted_effects,
    held_out_repeats,
    from_the_diagonal,
    classical_speed,
]
