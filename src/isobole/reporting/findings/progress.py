"""How fast a replayed screen was learned."""

import polars as pl

from isobole.errors import listed
from isobole.reporting import learning
from isobole.reporting.findings.finding import Finding
from isobole.reporting.frames import has
from isobole.simulation.discovery import LISTED_TOP, TRUE_TOP
from isobole.simulation.metrics import summary_of

_PROGRESS = "How well does the model predict?"

_MOST_HITS = 90  # Percent.


def progress(curve: pl.DataFrame) -> list[Finding]:
    measure, unit = learning.measures(curve)[0], learning.effort_of(curve).unit
    means = learning.mean_curves(curve, measure).sort("effort", maintain_order=True)
    if means.is_empty():
        return []
    # Every strategy finds every hit in the end, so there the best is the highest throughout.
    merit = pl.col("mean").last() if measure == "r2" else pl.col("mean").mean()
    ends = means.with_columns(merit=merit.over("name")).unique("name", keep="last")
    ends = ends.sort(-pl.col("merit"), "name")
    finding, comparison = (_accuracy if measure == "r2" else _hits_found)(means, ends, unit)
    finding.details.extend(_savings(curve))
    if has(curve, "share_measured"):
        finding.details.append(
            f"A hit is among the strongest {TRUE_TOP:.0%} of the screen's synergies. It is found "
            f"once a search has it in its own top {LISTED_TOP:.0%}."
        )
    if ends.height == 1:
        return [finding]
    if curve["seed"].n_unique() == 1:
        comparison.append("The replay was run once, so a small gap may be luck.")
    elif measure == "r2" and ends["lowest"][0] <= ends["highest"][1]:
        comparison.append("Its repeats overlap with the runner-up's, so the lead may be luck.")
    varied = "way of choosing wells" if curve["strategy"].n_unique() > 1 else "model"
    return [
        finding,
        Finding(f"Which {varied} does best?", f"“{ends['name'][0]}” leads.", comparison),
    ]


def _savings(curve: pl.DataFrame) -> list[str]:
    if not has(curve, "wells_saved"):
        return []
    rows = summary_of(curve).drop_nulls("wells_saved").sort("wells_saved", descending=True)
    name = pl.concat_str("model", "strategy", separator=", ")
    name = name if curve["model"].n_unique() > 1 else pl.col("strategy")
    saved = listed(
        f"{wells:,.0f} by “{own}”" for own, wells in rows.select(name, "wells_saved").rows()
    )
    bound = (
        " Where random never caught up, that is a lower bound." * curve["saved_is_minimum"].any()
    )
    return [f"Wells saved against random choice, at the best round: {saved}.{bound}"]


def _effort_for(means: pl.DataFrame, name: str, level: float) -> float:
    return means.filter(pl.col("mean") >= level, name=name)["effort"][0]


def _accuracy(means: pl.DataFrame, ends: pl.DataFrame, unit: str) -> tuple[Finding, list[str]]:
    best, worst = ends.row(0, named=True), ends.row(-1, named=True)
    answer = f"R² reaches {best['mean']:.2f} with {best['effort']:,.0f}{unit}."
    details = ["R² is the share of the variation in held-out data that the model explains."]
    if best["mean"] > 0:
        most = _effort_for(means, best["name"], 0.95 * best["mean"])
        details += [f"It has 95% of that with {most:,.0f}{unit}."] * (most < best["effort"])
    final = listed(f"{name} {r2:.3f}" for name, r2 in ends.select("name", "mean").iter_rows())
    comparison = [f"Final R²: {final}."]
    if (matched := _effort_for(means, best["name"], worst["mean"])) < worst["effort"]:
        comparison.append(
            f"It needs {matched:,.0f}{unit} to match what {worst['name']} reaches with "
            f"{worst['effort']:,.0f}{unit}."
        )
    return Finding(_PROGRESS, answer, details), comparison


def _hits_found(means: pl.DataFrame, ends: pl.DataFrame, unit: str) -> tuple[Finding, list[str]]:
    name = ends["name"][0]
    effort = _effort_for(means, name, min(_MOST_HITS, ends["mean"][0]))
    by_then = means.filter(pl.col("effort") <= 1.01 * effort).unique("name", keep="last")
    found = dict(by_then.sort(-pl.col("mean"), "name").select("name", "mean").iter_rows())
    answer = f"{found[name]:.0f}% of them, by testing {effort:,.0f}{unit}."
    shares = listed(f"“{other}” {share:.0f}%" for other, share in found.items())
    details = ["The rest of the screen stayed hidden until the strategy chose it."]
    return Finding("How soon are the hits found?", answer, details), [
        f"After {effort:,.0f}{unit}, these shares of the hits were found: {shares}."
    ]
